// The clock: one row with the values that the view's query derives from now().
//
// Equation: delta = the values at the moment of the tick - the stored values.
// State: the values, and their moment.
// Cost: constant. The steps above pay for the change.
#include "store/clock.hpp"

#include "operators/operator.hpp"
#include "operators/program.hpp"
#include "pg/session.hpp"
#include "store/storage.hpp"

namespace ivm::operators {
namespace {

class Clock : public Operator {
 public:
  Clock(Program& program, int position)
      : Operator(program, position),
        op_(*rel_.as<algebra::Clock>()),
        moments_(program.shape_of({op_.transaction_start, op_.statement_start})),
        stored_(stored_shape()),
        evaluate_(statement(render::Queries::clock_values(op_), shape_)) {}

  rows::Delta apply(Run& run, std::span<rows::Delta> /*inputs*/) override {
    program_.take_key_locks(run, position_, {});
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    store::StoredClock old = store::read_clock(program_.view);
    const rows::Row fresh = values_after(run, run.tick.value(), old.row);
    if (shape_->same(old.row, fresh)) return nullptr;
    store::Storage storage(store(), *stored_, store::Storage::Mode::kChange);
    if (!storage.update(&old.tid, fresh, 0)) throw std::logic_error("two ticks changed a clock at once");
    storage.close();
    pg::LatestSnapshot::advance();
    return replacement(old.row, fresh);
  }

  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> /*inputs*/,
                                           const std::vector<bool>& /*outdated*/) override {
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    rows::Row old = store::read_clock(program_.view).row;
    run.stored_moment = moment_of(old);
    const rows::Row fresh = values_after(run, run.tick.value(), old);
    if (run.tick->pervasive == Tick::Pervasive::kIgnore) old = with_pervasive_values(old, fresh);
    run.queries.clock = std::make_shared<rows::Rows>(shape_);
    run.queries.clock->put(fresh, 1);
    return shape_->same(old, fresh) ? nullptr : replacement(old, fresh);
  }

  void build(Run& run) override {
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    store::Storage storage(store(), *stored_, store::Storage::Mode::kChange);
    storage.insert(values_at(run, moment_for(run.tick.value_or(Tick{Tick::To::kReader}), DT_NOBEGIN)), 0);
    storage.close();
  }

  void validate() override { evaluate_.validate({&moments_, 1}); }

 private:
  TimestampTz moment_of(rows::Row stored) const { return DatumGetTimestampTz(stored.values[shape_->width()]); }

  static TimestampTz moment_for(const Tick& tick, TimestampTz stored) {
    if (tick.to == Tick::To::kPresent) return GetCurrentTimestamp();
    const TimestampTz own = GetCurrentTransactionStartTimestamp();
    return tick.to == Tick::To::kTransaction && stored > own && stored <= GetCurrentTimestamp() ? stored : own;
  }

  // The next three return a row of the backing table, in the current memory context.
  rows::Row values_at(Run& run, TimestampTz moment) {
    const rows::Delta argument = std::make_shared<rows::Rows>(moments_);
    rows::RowBuffer times(2);
    times.set(0, moment);
    times.set(1, moment == GetCurrentTransactionStartTimestamp() ? GetCurrentStatementStartTimestamp() : moment);
    argument->put(times, 1);
    MemoryContext lasting = CurrentMemoryContext;
    rows::Row result{};
    evaluate_.run(run.queries, {&argument, 1}, [&](rows::Row values, int64 /*weight*/) {
      rows::RowBuffer row(stored_->width());
      row.assign(values, shape_->width());
      row.set(shape_->width(), moment);
      const pg::Use own(lasting);
      result = stored_->copy(row);
    });
    return result;
  }

  rows::Row with_pervasive_values(rows::Row row, rows::Row source) const {
    rows::RowBuffer result(stored_->width());
    result.assign(row, stored_->width());
    for (size_t i = 0; i < op_.values.size(); ++i) {
      if (op_.values[i].pervasive) result.set(i, source[i]);
    }
    return stored_->copy(result);
  }

  rows::Row values_after(Run& run, const Tick& tick, rows::Row old) {
    const rows::Row fresh = values_at(run, moment_for(tick, moment_of(old)));
    return tick.pervasive == Tick::Pervasive::kStay ? with_pervasive_values(fresh, old) : fresh;
  }

  rows::Delta replacement(rows::Row old, rows::Row fresh) const {
    rows::Delta delta = std::make_shared<rows::Rows>(shape_);
    delta->put(old, -1);
    delta->put(fresh, 1);
    delta->netted = true;
    return delta;
  }

  const algebra::Clock& op_;
  const rows::ShapePtr moments_, stored_;
  query::Statement evaluate_;
};

}  // namespace

std::unique_ptr<Operator> make_clock(Program& program, int position) {
  return std::make_unique<Clock>(program, position);
}

}  // namespace ivm::operators
