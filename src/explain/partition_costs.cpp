// What a change costs a Window or a Limit.
#include <algorithm>

#include "explain/costs.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;
using Size = Cost::Size;

Costs CostModel::of_first_rows(const plan::Step& step) {
  const Rel& rel = *step.rel;
  const Limit& limit = *rel.as<Limit>();
  if (limit.count.empty()) return of_recomputing(step, "the OFFSET");
  Search search = by_keys(rel);
  if (!limit.order.empty() && limit.order[0].indexable)
    search.order =
        plan::Index::Column{.key = plan_.columns.ref(limit.order[0].col), .direction = limit.order[0].direction};
  Costs costs;
  for (const Lookup& lookup : lookups_.find(*rel.inputs[0], search)) {
    // With neither a key nor an order, the scan stops as soon as it has enough rows.
    const bool any_rows = limit.order.empty() && lookup.method == Method::kNoKey;
    costs.push_back(any_rows ? Cost{Size::kFewRows, "rereads", "the first rows of " + source(lookup)}
                             : of_sorting(lookup));
    if (!any_rows && lookup.method > Method::kOneRow) costs.back().condition = "to find the first rows";
  }
  return costs;
}

}  // namespace ivm::explain
