// What a change costs a join.
#include <algorithm>

#include "explain/costs.hpp"
#include "optimize/keyed_thresholds.hpp"

namespace ivm::explain {
using namespace algebra;
using plan::Strategy;
using Method = Lookup::Method;
using Size = Cost::Size;

Costs CostModel::of_threshold(const plan::Step& step, const optimize::Threshold& threshold) {
  const Rel& subjects = *step.rel->inputs[threshold.subjects_input];
  Costs costs;
  for (const optimize::Threshold::Test& test : threshold.tests) {
    Search search{.constant_keys = threshold.keys.empty()};
    for (const optimize::Threshold::Key& key : threshold.keys) search.keys.push_back(key.subject);
    search.keys.push_back(threshold.keys.empty() ? test.subject() : optimize::indexed_subject(test));
    const Lookups& lookups = lookups_.find(subjects, search);
    for (const Lookup& lookup : lookups) {
      // The other lookups join the rows that the first has found.
      const bool by_range =
          &lookup == lookups.data() && (lookup.method == Method::kOneRow || lookup.method == Method::kMatchingRows);
      // The ordinary join's costs are listed too for a keyed threshold, which gains only with the whole index.
      if (!threshold.keys.empty() && (!by_range || lookup.keys.size() < search.keys.size())) continue;
      costs.push_back(
          by_range ? Cost{Size::kMatchingRows, "reads",
                          "the rows of " + source(lookup) + " whose " + as_key(keys(lookup)) + " crosses a bound", "",
                          lookup}
                   : of_lookup(lookup));
    }
  }
  if (!threshold.keys.empty()) return costs;
  for (const Lookup& lookup : lookups_.join_change(*step.rel, {threshold.bounds_input, threshold.subjects_input}))
    costs.push_back(of_lookup(lookup));
  return costs;
}

Costs CostModel::of_join(const plan::Step& step, size_t input) {
  const auto threshold = std::ranges::find(step.thresholds, input, &optimize::Threshold::bounds_input);
  const bool moves = threshold != step.thresholds.end();
  const bool joins = !moves || !threshold->keys.empty() ||
                     (step.search && step.search->has_intervals(*step.rel, input, threshold->subjects_input));
  Lookups lookups = joins ? lookups_.join_change(*step.rel, {input}) : Lookups();
  // To learn whether a left row has gained its first match or lost its last, it looks into the right input too.
  if (step.strategy == Strategy::kOuterJoin && input == 1 && !step.single_match) {
    for (const Lookup& lookup : lookups_.join_change(*step.rel, {0})) {
      // It stops after a few matches, so that is worth a mention only if it has no index.
      if (lookup.method > Method::kMatchingRows) lookups.push_back(lookup);
    }
  }
  Costs costs = moves ? of_threshold(step, *threshold) : Costs();
  for (const Lookup& lookup : lookups) costs.push_back(of_lookup(lookup));
  // Many writes leave an aggregate or the first rows as they were, and then the join does not run.
  const int origin = names_.origin(step.inputs[input]);
  if (!plan::traits_of(plan_.steps[origin].strategy).needs_backing_table) return costs;
  for (Cost& cost : costs) {
    if (cost.size > Size::kPossibleScan) continue;
    cost.condition =
        origin == plan_.clock
            ? "when " + enumerated(names_.of(step.rel->inputs[input]->cols), "or") + " changes"
            : "when the result of step " + std::to_string(origin) + " (" + names_.step(origin) + ") changes";
    cost.every_change = false;
  }
  return costs;
}

}  // namespace ivm::explain
