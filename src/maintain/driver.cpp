#include "maintain/driver.hpp"

#include "capture/routes.hpp"
#include "log/log.hpp"
#include "maintain/as_owner.hpp"
#include "maintain/errors.hpp"
#include "maintain/wake.hpp"
#include "monitor/report.hpp"
#include "pg/stamps.hpp"

namespace ivm::maintain {
namespace {

Work work_from(catalog::View& view, pg::Callback<std::optional<rows::Delta>(const rows::Layout&)> changes) {
  if (const Readiness readiness = readiness_of(view); readiness != Readiness::kReady) return {readiness};
  std::optional<std::vector<rows::Delta>> deltas = operators::Program::of(view).gather(changes);
  return deltas ? Work{Readiness::kReady, std::move(*deltas)} : Work{Readiness::kNeedsRebuild};
}

// Returns whether the work has any change to apply.
bool check_ready(const catalog::View& view, const Work& work) {
  if (work.readiness != Readiness::kReady) throw std::logic_error("a view was run that is not ready");
  if ((work.tick && has_clock(view)) || work.escrow.settle != Settle::kChangedGroups) return true;
  return std::any_of(work.deltas.begin(), work.deltas.end(), [](const rows::Delta& delta) { return delta != nullptr; });
}

// The row that the clock's pending delta removes, or if it has none, the row that it keeps.
rows::Delta values_before(const operators::Run& run, int clock) {
  const rows::Delta& move = run.deltas[clock];
  if (!move) return run.queries.clock;
  rows::Delta values = std::make_shared<rows::Rows>(move->shape_ptr());
  move->for_each([&](rows::Row row, int64 weight) {
    if (weight < 0) values->put(row, 1);
  });
  return values;
}

}  // namespace

Readiness readiness_of(const catalog::View& view) {
  if (view.why_unmaintainable) return Readiness::kUnmaintainable;
  return needs_rebuild(view) ? Readiness::kNeedsRebuild : Readiness::kReady;
}

bool needs_rebuild(const catalog::View& view) {
  return !view.stores || view.label.damaged || capture::replaced_since_built(view.oid, view.uses.tables);
}

Work captured_work(catalog::View& view) {
  return work_from(view, [&](const rows::Layout& wanted) { return capture::changes_for(view.oid, wanted); });
}

Work pending_work(catalog::View& view, const Deltas& beneath, const capture::Mark* captured) {
  return work_from(view, [&](const rows::Layout& wanted) -> std::optional<rows::Delta> {
    const auto pending = beneath.find(wanted.source.relation);
    if (pending == beneath.end()) return captured != nullptr ? capture::changes_since(*captured, wanted) : nullptr;
    if (!pending->second) return nullptr;
    const rows::Delta changes = std::make_shared<rows::Rows>(wanted.shape);
    rows::RowBuffer buffer(wanted.attributes.size());
    pending->second->for_each([&](rows::Row row, int64 weight) {
      for (size_t i = 0; i < wanted.attributes.size(); ++i) buffer.set(i, row[wanted.attributes[i] - 1]);
      changes->put(buffer, weight);
    });
    return changes;
  });
}

Work logged_work(catalog::View& view, const std::optional<log::Position>& position) {
  return work_from(view, [&](const rows::Layout& wanted) -> std::optional<rows::Delta> {
    if (!position || position->is_lost()) return std::nullopt;
    const rows::Delta changes = std::make_shared<rows::Rows>(wanted.shape);
    const bool complete = log::read(wanted, position->cursor, log::Gaps::kMatter,
                                    [&](rows::Row row, int64 weight) { changes->put(row, weight); });
    return complete ? std::optional(rows::cancel(rows::or_null(changes))) : std::nullopt;
  });
}

Driver::Driver(query::LockWaits lock_waits) : queries_{lock_waits}, lock_budget_(2 * max_locks_per_xact) {}

Outcome Driver::write(catalog::View& view, rows::Consumer observe, Action action) {
  const TimestampTz start = GetCurrentTimestamp();
  operators::Program& program = operators::Program::of(view);
  operators::Run run{operators::Access::kWrite, queries_, lock_budget_, monitor::Profile(view)};
  pg::Stamp::of_commits(view.oid).set();
  {
    const AsOwner owner(view);
    action(program, run, [&](rows::Row row, int64 weight) {
      run.tally[monitor::kRowsOut] += std::abs(weight);
      observe(row, weight);
    });
  }
  if (run.deposited) wake_worker();
  run.tally[monitor::kRuns] = 1;
  run.tally[monitor::kMicroseconds] = GetCurrentTimestamp() - start;
  monitor::publish({view.oid, run.tally});
  run.profile.log_if_slow(run.tally);
  return run.damage ? Outcome::kDamaged : Outcome::kApplied;
}

Outcome Driver::apply(catalog::View& view, Work work) {
  if (!check_ready(view, work)) return Outcome::kApplied;
  const std::shared_ptr<capture::Routes> above = capture::Routes::of(view.oid);
  return apply(view, std::move(work), [&](rows::Row row, int64 weight) { above->record(row, weight); });
}

Outcome Driver::apply(catalog::View& view, Work work, rows::Consumer observe) {
  if (!check_ready(view, work)) return Outcome::kApplied;
  return write(view, observe, [&](operators::Program& program, operators::Run& run, rows::Consumer counted) {
    run.deltas = std::move(work.deltas);
    run.tick = work.tick;
    run.try_lock_whole = std::move(work.try_lock_whole);
    run.escrow = work.escrow;
    program.apply(run, counted);
  });
}

Outcome Driver::build(catalog::View& view, Contents contents, Tick tick) {
  const std::shared_ptr<capture::Routes> above = capture::Routes::of(view.oid);
  const auto pass_up = [&](rows::Row row, int64 weight) { above->record(row, weight); };
  return write(view, pass_up, [&](operators::Program& program, operators::Run& run, rows::Consumer counted) {
    run.profile.note_build();
    run.tick = tick;
    program.validate();
    program.build(run, contents, counted);
    run.tally[monitor::kRebuilds] = contents == Contents::kStale ? 1 : 0;
  });
}

void Driver::read(catalog::View& view, Work work, pg::Callback<void(operators::Program&, operators::Run&)> action) {
  operators::Program& program = operators::Program::of(view);
  operators::Run run{operators::Access::kReadOnly, queries_, lock_budget_, monitor::Profile(view)};
  run.deltas = std::move(work.deltas);
  run.tick = work.tick;
  run.escrow = work.escrow;
  run.earlier = earlier_ ? &*earlier_ : nullptr;
  queries_.clock = nullptr;
  try {
    with_redacted_errors(view, "read", [&] {
      const AsOwner owner(view);
      action(program, run);
    });
  } catch (const pg::Error&) {
    catalog::forget_view(view.oid);
    throw;
  }
}

std::optional<rows::Delta> Driver::pending_delta(catalog::View& view, Work work, Snapshot snapshot) {
  if (!check_ready(view, work)) return rows::Delta();
  std::optional<rows::Delta> result;
  read(view, std::move(work), [&](operators::Program& program, operators::Run& run) {
    pg::call(PushActiveSnapshot, snapshot);
    const pg::OnSuccess pop(PopActiveSnapshot);
    result = program.pending_delta(run);
    clock_before_ = has_clock(view) ? values_before(run, view.plan.clock) : nullptr;
  });
  if (result && *result) query::add_overlay(queries_.overlays, view.oid, **result);
  return result;
}

bool Driver::can_read_more() const {
  return earlier_ && std::ranges::all_of(queries_.overlays, [](const auto& own) { return own.second->is_whole(); }) &&
         std::ranges::all_of(earlier_->groups, [](const auto& own) { return own.second.is_whole(); });
}

ClockLag Driver::clock_lag(catalog::View& view, Tick tick, ClockLag::Detail detail) {
  ClockLag lag{};
  read(view, {Readiness::kReady, std::vector<rows::Delta>(view.plan.steps.size()), tick},
       [&](operators::Program& program, operators::Run& run) { lag = program.clock_lag(run, detail); });
  return lag;
}

}  // namespace ivm::maintain
