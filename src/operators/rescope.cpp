// Rescope: recomputes a step for the affected keys only. It serves windows and LIMIT. With no keys it recomputes the
// whole step, which serves any construct that has no delta rule.
//
// Equation: delta = (the operator over the input's rows for the affected keys) - (the stored rows for those keys).
// State: the step's output.
// Cost: that of evaluating the operator for each affected key, however few of that key's rows have changed. Most small
// changes to a Limit need only its stored rows: see operators/first_rows.hpp.
#include "operators/first_rows.hpp"
#include "operators/program.hpp"
#include "query/keyed.hpp"
#include "store/bag.hpp"

namespace ivm::operators {
namespace {

class Rescope : public Operator {
 public:
  Rescope(Program& program, int position)
      : Operator(program, position),
        grouping_(query::grouping_of(rel_)),
        keys_(program.shape_of(algebra::columns_of(plan::keys_of(rel_)))),
        fresh_(
            program.view, position,
            [this](const render::NullKeys& nulls) { return program_.queries.rescope(rel_, nulls); }, shape_),
        stored_(
            program.view, position,
            [this](const render::NullKeys& nulls) {
              return render::KeyedQuery{program_.queries.retract(rel_, nulls), ""};
            },
            shape_) {
    const auto* limit = rel_.as<algebra::Limit>();
    // Two images of one value of an extension's type may differ.
    if (limit == nullptr || !limit->merges || program.view.uses.foreign_bytes) return;
    first_rows_.emplace(rel_, shape_);
    if (!limit->ties) return;
    const auto sample = [this](const render::NullKeys& nulls) {
      return render::KeyedQuery{
          program_.queries.retract(rel_, nulls) + " LIMIT " + std::to_string(first_rows_->sample_size()), ""};
    };
    sample_.emplace(program.view, position, sample, shape_);
  }

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    const rows::Delta changed = first_change(inputs);
    if (!changed) return nullptr;
    program_.take_key_locks(run, position_, inputs);
    store::BagChange change(store(), shape_);
    recompute(run, *changed, [&](rows::Row row, int64 weight) { change.add(row, weight); });
    return change.apply(run.damage);
  }

  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> inputs,
                                           const std::vector<bool>& outdated) override {
    const rows::Delta changed = first_change(inputs);
    if (!changed) return nullptr;
    // To recompute everything, the view's own query is cheaper.
    if (plan::recomputes_everything(step_) || std::ranges::count(outdated, true) > 0) return std::nullopt;
    const rows::Delta result = std::make_shared<rows::Rows>(shape_);
    recompute(run, *changed, [&](rows::Row row, int64 weight) { result->put(row, weight); });
    return rows::net(rows::or_null(result));
  }

  void build(Run& run) override { store_output(run); }

  void validate() override {
    fresh_.validate(keys_);
    stored_.validate(keys_);
  }

 private:
  // Cancels opposite rows in the inputs' deltas, and returns one that is left. Only a step without keys has several.
  static rows::Delta first_change(std::span<rows::Delta> inputs) {
    for (rows::Delta& input : inputs) input = rows::cancel(input);
    const auto changed = std::ranges::find_if(inputs, [](const rows::Delta& input) { return input != nullptr; });
    return changed != inputs.end() ? *changed : nullptr;
  }

  // Passes on the stored rows of the changed keys with the weight -1, and their new rows with 1.
  void recompute(Run& run, const rows::Rows& changed, rows::Consumer consume) {
    rows::Grouper::Summarize summarize;
    if (first_rows_) summarize = [&](rows::Row) { return std::make_unique<FirstRows::KeyChanges>(*first_rows_); };
    rows::Grouper grouper(changed.shape(), grouping_, summarize, sizeof(FirstRows::KeyChanges));
    grouper.add(changed);
    query::KeySet keys(keys_);
    rows::RowBuffer key(keys_->width());
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) {
        for (size_t i = 0; i < keys_->width(); ++i) key.set(i, group.key[grouping_.compared[i].first]);
        const auto* own = static_cast<const FirstRows::KeyChanges*>(group.summary.get());
        if (own != nullptr && own->changes && merge(run, key, *own->changes, consume)) continue;
        keys.add(key, 0);
        ++run.tally[monitor::kRescans];
      }
    });
    stored_.run(run.queries, keys, consume);
    fresh_.run(run.queries, keys, consume);
  }

  // Passes on the change to the stored rows of one key, if that follows from them and from the changed rows.
  bool merge(Run& run, rows::Row key, const FirstRows::Changes& changes, rows::Consumer consume) {
    const pg::Arena memory;
    std::vector<rows::Row> stored;
    bool fits = true;
    query::KeySet one(keys_);
    one.add(key, 0);
    (sample_ ? *sample_ : stored_).run(run.queries, one, [&](rows::Row row, int64 /*weight*/) {
      const pg::Use lasting(memory);
      fits = fits && memory.size() < pg::work_mem_bytes();
      if (fits) stored.push_back(shape_->copy(row));
    });
    return fits && first_rows_->merge(stored, changes, consume);
  }

  const rows::Grouping grouping_;
  const rows::ShapePtr keys_;
  query::KeyedStatement fresh_, stored_;
  std::optional<FirstRows> first_rows_;
  std::optional<query::KeyedStatement> sample_;  // some of the stored rows, if there may be any number of ties
};

}  // namespace

std::unique_ptr<Operator> make_rescope(Program& program, int position) {
  return std::make_unique<Rescope>(program, position);
}

}  // namespace ivm::operators
