// How a Reduce reads a group again.
#include "optimize/keys.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

Probes probes_of_groups(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  const auto& reduce = std::get<Reduce>(rel.op);
  const bool reads_all = step.strategy == Strategy::kRecomputeGroups;
  Probes probes;
  for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
    const Aggregate& aggregate = reduce.aggregates[i];
    if (optimize::has_inverse(aggregate)) continue;
    Probe probe = probe_by_keys(plan, reduce.keys);
    if (aggregate.kind != Aggregate::Kind::kHolistic && probe.rescan) {
      probe.keys.push_back(
          {.value = plan.columns.ref(aggregate.args[0]), .direction = "ASC NULLS LAST", .sorted = aggregate.args[0]});
      if (!reads_all) probe.reader = {&rel, rel.cols[reduce.keys.size() + i]};
    }
    probes.emplace_back(rel.inputs[0].get(), std::move(probe));
  }
  return probes;
}

}  // namespace ivm::plan
