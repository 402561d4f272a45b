// How a Reduce reads a group again.
#include "optimize/keys.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

// The probe for the rows of one group in an aggregate's source. A percentile wants them in the order of their values.
Probe probe_of_source(const Plan& plan, const Rel& source, const Reduce& reduce, const Aggregate& aggregate) {
  Keys keys;
  for (const Key& key : reduce.keys) {
    if (!key.dependent) keys.push_back({source.cols[keys.size()]});
  }
  Probe probe = probe_by_keys(plan, keys);
  probe.rescan = true;
  if (aggregate.kind != Aggregate::Kind::kPercentile) return probe;
  const Col value = source.cols[keys.size()];
  probe.keys.push_back({.value = plan.columns.ref(value), .direction = "ASC NULLS LAST", .sorted = value});
  probe.reader = {&source, value};
  return probe;
}

}  // namespace

Probes probes_of_groups(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  const auto& reduce = std::get<Reduce>(rel.op);
  const bool reads_all = step.strategy == Strategy::kRecomputeGroups;
  Probes probes;
  for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
    const Aggregate& aggregate = reduce.aggregates[i];
    if (optimize::has_inverse(aggregate)) continue;
    if (const Rel& source = *rel.inputs[aggregate.source]; aggregate.source != 0) {
      probes.emplace_back(&source, probe_of_source(plan, source, reduce, aggregate));
      continue;
    }
    Probe probe = probe_by_keys(plan, reduce.keys);
    if ((aggregate.kind == Aggregate::Kind::kMin || aggregate.kind == Aggregate::Kind::kMax) && probe.rescan) {
      probe.keys.push_back(
          {.value = plan.columns.ref(aggregate.args[0]), .direction = "ASC NULLS LAST", .sorted = aggregate.args[0]});
      if (!reads_all) probe.reader = {&rel, rel.cols[reduce.keys.size() + i]};
    }
    probes.emplace_back(rel.inputs[0].get(), std::move(probe));
  }
  return probes;
}

}  // namespace ivm::plan
