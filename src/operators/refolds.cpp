// Computes the state of a user's aggregate anew, after a row has left that no inverse function could take out.
//
// With a combine function, the state of a group or of a part comes from its smaller parts, and that of a smallest part
// from its counted arguments. Otherwise, or if the parts do not combine, it comes from all the rows of the group.
#include "aggregates/folder.hpp"
#include "aggregates/folds.hpp"
#include "operators/completion.hpp"
#include "query/keyed.hpp"

namespace ivm::operators {
using aggregates::FoldState;

namespace {

class Refolds : public Completion {
 public:
  Refolds(const Place& place, const aggregates::AccumulatorSpec& spec)
      : Completion(place, spec),
        keys_(rows::make_shape(key_types_)),
        is_part_(spec.kind == algebra::Aggregate::Kind::kPartialFold) {
    if (spec.aggregate->source != 0) from_source_.emplace(statement(spec.aggregate->source));
    if (!is_part_) from_input_.emplace(statement(0));
  }

  bool complete(Run& run, OpenGroups& groups) override {
    States states;
    for (size_t i = 0; i < groups.size(); ++i) {
      FoldState state = FoldState::decode(groups[i][place_.state_column]);
      if (!state.image) states.emplace(i, std::move(state));
    }
    aggregates::Folder& folder = *spec_.folder;
    if (from_source_) {
      const bool has_parts = rel_.inputs[spec_.aggregate->source]->inputs.size() > 1;
      refold(run, *from_source_, groups, states, [&](rows::Row row) {
        if (!has_parts) return folder.add_by_doubling(row, DatumGetInt64(row.values[spec_.arguments->width()]));
        const FoldState part = FoldState::decode(row[0]);
        return part.image && folder.combine(*part.image);
      });
    }
    if (from_input_) {
      run.tally[monitor::kRescans] +=
          refold(run, *from_input_, groups, states, [&](rows::Row args) { return folder.add(args, 1), true; });
    }
    for (const auto& [i, state] : states) {
      groups[i].set(place_.state_column, state.encode());
      if (is_part_) continue;
      folder.load(state.image.value());
      groups[i].set(place_.value_column, folder.finish());
    }
    return true;
  }

  void validate() override {
    if (from_source_) from_source_->validate(keys_);
    if (from_input_) from_input_->validate(keys_);
  }

 private:
  using States = std::map<size_t, FoldState>;  // by group

  query::KeyedStatement statement(size_t input) {
    const auto render = [this, input](const render::NullKeys& nulls) {
      return place_.program.queries.members(rel_, place_.aggregate, input, nulls);
    };
    return {place_.program.view, place_.step, render,
            place_.program.shape_of(render::member_columns(rel_, place_.aggregate, input))};
  }

  // Passes the members of each group that lacks its image to `add`, and keeps the image unless that returns false.
  // Returns the number of such groups.
  int64 refold(Run& run, query::KeyedStatement& members, const OpenGroups& groups, States& states,
               pg::Callback<bool(rows::Row)> add) {
    aggregates::Folder& folder = *spec_.folder;
    query::KeySet keys(keys_);
    rows::RowBuffer key(keys_->width());
    int64 count = 0;
    folder.start();
    for (auto& [i, state] : states) {
      if (state.image) continue;
      state.image = folder.save();
      copy_keys(groups[i], key);
      keys.add(key, static_cast<int64>(i));
      ++count;
    }
    FoldState* current = nullptr;  // the one that the folder holds
    const auto put_back = [&] {
      if (current != nullptr && current->image) current->image = folder.save();
    };
    members.run(run.queries, keys, [&](rows::Row row, int64 number) {
      FoldState& state = states.at(number);
      if (!state.image) return;
      if (&state != current) {
        put_back();
        current = &state;
        folder.load(*state.image);
      }
      if (!add(row)) state.image.reset();
    });
    put_back();
    folder.start();
    return count;
  }

  const rows::ShapePtr keys_;
  const bool is_part_;
  std::optional<query::KeyedStatement> from_source_, from_input_;
};

}  // namespace

std::unique_ptr<Completion> make_refolds(const Completion::Place& place, const aggregates::AccumulatorSpec& spec) {
  return std::make_unique<Refolds>(place, spec);
}

}  // namespace ivm::operators
