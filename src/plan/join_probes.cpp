// How a join finds the rows of one input for the changed rows of another.
#include "optimize/clock.hpp"
#include "optimize/keys.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

void add_ranges(const Rel& rel, const optimize::Threshold& threshold, Probes& probes) {
  for (const optimize::Threshold::Test& test : threshold.tests) {
    if (!test.subject().type->bounded) continue;
    probes.emplace_back(rel.inputs[threshold.subjects_input].get(),
                        Probe{.keys = {{.value = test.subject()}}, .range = true, .needs_index = true});
  }
}

}  // namespace

Probes probes_of_join(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  Probes probes;
  // Release 0.1 gave its backing tables no index for a threshold.
  if (plan.shaping != Shaping::kLiteral) {
    for (const optimize::Threshold& threshold : step.thresholds) add_ranges(rel, threshold, probes);
  }
  const std::vector<optimize::JoinClass> classes = optimize::join_classes(rel);
  for (size_t target = 0; target < rel.inputs.size(); ++target) {
    for (size_t source = 0; source < rel.inputs.size(); ++source) {
      if (optimize::is_clock_alias(*rel.inputs[target])) continue;
      if (source == target || (rel.inputs[source]->constant() && !rel.as<LeftJoin>())) continue;
      Probe probe{.needs_index = rel.inputs[source]->has_clock};
      for (const optimize::JoinClass& equal : classes) {
        const Expr* operand = equal.operand_of(target);
        if (!operand || !equal.operand_of(source)) continue;
        if (equal.hashable || operand->type->bounded)
          probe.keys.push_back({.value = *operand, .equalities = equal.equalities});
      }
      if (!probe.keys.empty()) probes.emplace_back(rel.inputs[target].get(), std::move(probe));
    }
  }
  return probes;
}

}  // namespace ivm::plan
