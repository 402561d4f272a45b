// How a join finds the rows of one input for the changed rows of another.
#include <algorithm>

#include "optimize/branches.hpp"
#include "optimize/clock.hpp"
#include "optimize/keyed_thresholds.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

bool is_sought(const Step& step, const Expr& subject) {
  const auto has_seek = [&](const optimize::JoinBranch& branch) {
    return std::ranges::any_of(branch.seeks, [&](const auto& seek) { return seek.subject.sql() == subject.sql(); });
  };
  return step.search && std::ranges::any_of(step.search->branches, has_seek);
}

void add_ranges(const Step& step, const optimize::Threshold& threshold, Probes& probes) {
  const bool keyed = !threshold.keys.empty();
  for (const optimize::Threshold::Test& test : threshold.tests) {
    const Expr& subject = keyed ? optimize::indexed_subject(test) : test.subject();
    if (!subject.type->bounded || (keyed && (subject.stable || is_sought(step, subject)))) continue;
    Probe probe{.range = true, .needs_index = !keyed};
    for (const optimize::Threshold::Key& key : threshold.keys)
      probe.keys.push_back({.value = key.subject, .equalities = {key.equality.equality.get()}});
    probe.keys.push_back({.value = subject, .direction = keyed ? "ASC NULLS LAST" : ""});
    probes.emplace_back(step.rel->inputs[threshold.subjects_input].get(), std::move(probe));
  }
}

Probe probe_between(const Plan& plan, const Step& step, const optimize::JoinBranch& branch, size_t target,
                    size_t source) {
  const Rel& rel = *step.rel;
  Probe probe{.needs_index = rel.inputs[source]->has_clock};
  probe.finds_nulls = step.search && std::ranges::any_of(step.search->branches, &optimize::JoinBranch::of_nulls);
  for (const optimize::JoinClass& equal : branch.classes) {
    const Expr* operand = equal.operand_of(target);
    if (!operand || !equal.operand_of(source)) continue;
    const bool tables_only = !equal.hashable && !operand->type->bounded;
    if (tables_only && !(operand->type->sortable && plan.columns.uses(CostRule::kJoinRanges))) continue;
    probe.keys.push_back({.value = *operand,
                          .equalities = equal.equalities,
                          .origin = probe.finds_nulls ? operand->as_column() : 0,
                          .tables_only = tables_only});
  }
  for (const Expr& operand : probe.keys.empty() ? optimize::null_keys(rel, branch, target) : Exprs()) {
    probe.keys.push_back({.value = operand, .origin = operand.as_column()});
    probe.finds_nulls = true;
  }
  // The inputs that equalities link to the source are joined first, so their values are known too.
  const std::set<size_t> known =
      branch.seeks.empty() ? std::set<size_t>() : optimize::joined_before(target, {source}, branch.classes);
  for (const optimize::Seek* seek : optimize::best_seeks(branch.seeks, target, known)) {
    if (!seek->beside_key || !probe.keys.empty()) probe.keys.push_back({.value = seek->subject, .seek = seek});
  }
  for (Probe::Key& key : probe.keys) {
    key.worth_storing = plan.columns.uses(CostRule::kStoredJoinKeys) && key.is_storable() &&
                        (!key.is_secondary() || key.seek->kind == optimize::Seek::Kind::kBand) && !is_token(key.value);
  }
  return probe;
}

void add_branch(const Plan& plan, const Step& step, const optimize::JoinBranch& branch, Probes& probes) {
  const Rel& rel = *step.rel;
  for (size_t target = 0; target < rel.inputs.size(); ++target) {
    for (size_t source = 0; source < rel.inputs.size(); ++source) {
      if (optimize::is_clock_alias(*rel.inputs[target])) continue;
      if (source == target || (rel.inputs[source]->constant() && !rel.as<LeftJoin>())) continue;
      Probe probe = probe_between(plan, step, branch, target, source);
      if (!probe.keys.empty()) probes.emplace_back(rel.inputs[target].get(), std::move(probe));
    }
  }
}

}  // namespace

Probes probes_of_join(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  Probes probes;
  // Release 0.1 gave its backing tables no index for a threshold.
  if (plan.shaping != Shaping::kLiteral) {
    for (const optimize::Threshold& threshold : step.thresholds) add_ranges(step, threshold, probes);
  }
  if (!step.search) {
    add_branch(plan, step, {.classes = optimize::join_classes(rel)}, probes);
    return probes;
  }
  for (const optimize::JoinBranch& branch : step.search->branches) {
    if (!branch.of_nulls) add_branch(plan, step, branch, probes);
  }
  return probes;
}

}  // namespace ivm::plan
