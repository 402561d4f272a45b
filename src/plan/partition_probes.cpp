// How a Window or a Limit reads the rows of a key again, from its input and from its own backing table.
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

Probes probes_of_partitions(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  Probe probe = probe_by_keys(plan, keys_of(rel));
  Probe own = probe;
  for (Probe::Key& key : own.keys) key.origin = 0;
  if (const auto* limit = rel.as<Limit>(); limit && probe.rescan) {
    for (const SortKey& key : limit->order) {
      if (!key.indexable) break;
      probe.keys.push_back({.value = plan.columns.ref(key.col), .direction = key.direction, .sorted = key.col});
    }
    if (!limit->count.empty() && limit->count.columns().empty() && limit->offset.columns().empty())
      probe.reader = {&rel, 0};
  }
  return {{&rel, own}, {rel.inputs[0].get(), probe}};
}

}  // namespace ivm::plan
