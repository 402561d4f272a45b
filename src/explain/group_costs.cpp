// What a change costs a Reduce.
#include <algorithm>

#include "explain/costs.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;
using Size = Cost::Size;

Costs CostModel::of_extremes(const plan::Step& step) {
  const Rel& rel = *step.rel;
  Costs costs;
  Strings extremes;
  for (const Aggregate& aggregate : rel.as<Reduce>()->aggregates) {
    if (optimize::has_inverse(aggregate)) continue;
    add_once(extremes, names_.of(aggregate.call));
    Search search = by_keys(rel);
    search.order = plan::Index::Column{.key = plan_.columns.ref(aggregate.args[0]), .direction = "ASC NULLS LAST"};
    for (const Lookup& lookup : lookups_.find(*rel.inputs[0], search)) {
      costs.push_back(lookup.method == Method::kFirstRows
                          ? Cost{Size::kFewRows, "reads one row of", source(lookup) + " from an index"}
                          : of_sorting(lookup));
    }
  }
  for (Cost& cost : costs) {
    cost.condition = (plan::keys_of(rel).empty() ? "when a write removes the " : "when a group loses its ") +
                     enumerated(extremes, "or");
    cost.every_change = false;
    if (cost.size == Size::kEverything) cost.size = Size::kPossibleScan;
  }
  return costs;
}

}  // namespace ivm::explain
