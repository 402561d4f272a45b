// Rescope: recomputes a step for the affected keys only. It serves windows and LIMIT. With no keys it recomputes the
// whole step, which serves any construct that has no delta rule.
//
// Equation: delta = (the operator over the input's rows for the affected keys) - (the stored rows for those keys).
// State: the step's output.
// Cost: that of evaluating the operator for each affected key, however few of that key's rows have changed.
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
            shape_) {}

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    for (rows::Delta& input : inputs) input = rows::cancel(input);
    const auto changed =
        std::find_if(inputs.begin(), inputs.end(), [](const rows::Delta& input) { return input != nullptr; });
    if (changed == inputs.end()) return nullptr;
    program_.take_key_locks(run, position_, inputs);

    rows::Grouper grouper((*changed)->shape(), grouping_);
    grouper.add(**changed);
    query::KeySet keys(keys_);
    rows::RowBuffer key(keys_->width());
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) {
        for (size_t i = 0; i < keys_->width(); ++i) key.set(i, group.key[grouping_.compared[i].first]);
        keys.add(key, 0);
        ++run.tally[monitor::kRescans];
      }
    });
    store::BagChange change(store(), shape_);
    const auto add = [&](rows::Row row, int64 weight) { change.add(row, weight); };
    stored_.run(run.queries, keys, add);
    fresh_.run(run.queries, keys, add);
    return change.apply(run.damage);
  }

  void build(Run& run) override { store_output(run); }

  void validate() override {
    fresh_.validate(keys_);
    stored_.validate(keys_);
  }

 private:
  const rows::Grouping grouping_;
  const rows::ShapePtr keys_;
  query::KeyedStatement fresh_, stored_;
};

}  // namespace

std::unique_ptr<Operator> make_rescope(Program& program, int position) {
  return std::make_unique<Rescope>(program, position);
}

}  // namespace ivm::operators
