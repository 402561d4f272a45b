// How a lookup join finds the first match of a left row, and the left rows whose match a change may replace.
#include "algebra/lookup_sql.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

Probes probes_of_lookup_join(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  const Pick& pick = *pick_of(rel);
  Probe left{.rescan = true, .range = true}, right{.rescan = true};
  for (const KeyPair& key : key_pairs(rel)) {
    if (!key.equality->hashable && !plan.columns.type(key.right)->bounded) continue;
    left.keys.push_back({.value = plan.columns.ref(key.left), .equalities = {key.equality}});
    right.keys.push_back({.value = plan.columns.ref(key.right), .equalities = {key.equality}});
  }
  const bool has_keys = !right.keys.empty();
  for (const SortKey& key : pick.order) {
    if (!key.indexable) break;
    right.keys.push_back({.value = plan.columns.ref(key.col), .direction = key.direction});
  }
  if (pick.bound != 0) {
    left.keys.push_back({.value = plan.columns.ref(pick.bound), .direction = "ASC NULLS LAST"});
    return {{rel.inputs[0].get(), left}, {rel.inputs[1].get(), right}};
  }
  Probes probes = probes_of_join(plan, step);
  if (has_keys && shows_values(pick)) probes.emplace_back(rel.inputs[1].get(), right);
  return probes;
}

}  // namespace ivm::plan
