#include "plan/probes.hpp"

#include "optimize/seeks.hpp"

namespace ivm::plan {
using namespace algebra;

bool Probe::Key::is_secondary() const { return seek != nullptr && seek->beside_key; }

bool Probe::Key::is_storable() const {
  if (tables_only || (seek != nullptr && seek->kind == optimize::Seek::Kind::kBorrowed)) return false;
  return value.as_column() != 0 ||
         (seek != nullptr && seek->is_span && !value.stable && value.hazards.empty() && value.clock_values().empty());
}

Probes probes_of(const Plan& plan, const Step& step) {
  switch (step.strategy) {
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
      return probes_of_join(plan, step);
    case Strategy::kLookupJoin:
      return probes_of_lookup_join(plan, step);
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      return probes_of_groups(plan, step);
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
      return probes_of_partitions(plan, step);
    case Strategy::kCapture:
    case Strategy::kTick:
    case Strategy::kFeedback:
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kAccumulate:
    case Strategy::kSweepWindow:
    case Strategy::kRecomputeAll:
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed:
      break;
  }
  return {};
}

// With a token among the keys it does not insist on a single index. The token comes from a join with the subquery's
// domain, and storing that join could take quadratic space.
Probe probe_by_keys(const Plan& plan, const Keys& keys) {
  Probe probe{.rescan = true};
  for (const Key& key : keys) {
    if (!key.dependent) probe.keys.push_back({.value = plan.columns.ref(key.col), .origin = key.col});
    if (is_token(plan.columns.ref(key.col))) probe.rescan = false;
  }
  return probe;
}

}  // namespace ivm::plan
