// What a lookup join is called, and what a change costs it.
#include "explain/lookup_joins.hpp"

#include "algebra/lookup_sql.hpp"
#include "explain/costs.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;
using Size = Cost::Size;

std::string lookup_kind(const Rel& join) {
  const Pick& pick = *pick_of(join);
  if (shows_values(pick)) return pick.bound != 0 ? "as-of join" : "first-match join";
  return pick.wanted == Pick::Wanted::kUnmatched ? "anti join" : "semi join";
}

std::string lookup_strategy(const Rel& join) {
  const Pick& pick = *pick_of(join);
  if (pick.bound != 0)
    return "look up the nearest right row; a changed right row affects the left rows up to its neighbour";
  return std::string("look up ") + (shows_values(pick) ? "the first" : "one") +
         " match, for each left row that changes or that a changed right row matches";
}

Costs CostModel::of_lookup_join(const plan::Step& step, size_t input) {
  const Rel& rel = *step.rel;
  const Pick& pick = *pick_of(rel);
  Search left{.constant_keys = true}, right{.constant_keys = true};
  for (const KeyPair& key : key_pairs(rel)) {
    left.keys.push_back(plan_.columns.ref(key.left));
    right.keys.push_back(plan_.columns.ref(key.right));
  }
  Costs costs;
  if (pick.bound != 0 || (shows_values(pick) && !right.keys.empty() && pick.order[0].indexable)) {
    right.order = {.key = plan_.columns.ref(pick.order[0].col), .direction = pick.order[0].direction};
    for (const Lookup& lookup : lookups_.find(*rel.inputs[1], right)) {
      costs.push_back(
          lookup.method == Method::kFirstRows
              ? Cost{Size::kFewRows, "looks up one row of", source(lookup) + " by " + as_key(keys(lookup)), "", lookup}
              : of_sorting(lookup));
    }
  } else {
    for (const Lookup& lookup : lookups_.join_change(rel, {0})) {
      costs.push_back(of_lookup(lookup));
      if (lookup.method == Method::kMatchingRows && !shows_values(pick)) costs.back().verb = "looks for one match in";
    }
  }
  if (input == 0) return costs;
  if (pick.bound == 0) {
    for (const Lookup& lookup : lookups_.join_change(rel, {1})) costs.push_back(of_lookup(lookup));
    return costs;
  }
  left.order = {.key = plan_.columns.ref(pick.bound), .direction = "ASC NULLS LAST"};
  left.is_range = true;
  for (const Lookup& lookup : lookups_.find(*rel.inputs[0], left)) {
    costs.push_back(lookup.method == Method::kFirstRows
                        ? Cost{Size::kMatchingRows, "reads",
                               "the rows of " + source(lookup) + " between a changed row and its neighbour", "", lookup}
                    : lookup.unsorted ? of_sorting(lookup)
                                      : of_lookup(lookup));
  }
  return costs;
}

}  // namespace ivm::explain
