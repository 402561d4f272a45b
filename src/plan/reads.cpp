#include "plan/reads.hpp"

#include <algorithm>

namespace ivm::plan {
namespace {

// Whether a step reads one of its inputs, given how many of the others have changed.
bool reads_input(const algebra::Rel& rel, bool changed, int other_changes) {
  if (rel.as<algebra::Block>()) return other_changes > 0;
  if (rel.as<algebra::Union>() || rel.as<algebra::Repeat>()) return false;
  if (const auto* reduce = rel.as<algebra::Reduce>()) return changed && rescans(*reduce);
  return changed || other_changes > 0;
}

}  // namespace

std::set<uint32_t> tables_read(const Plan& plan, const std::set<uint32_t>& changed) {
  const std::vector<Step>& steps = plan.steps;
  std::vector<bool> changes(steps.size()), read(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto has_changed = [&](int input) { return input != kConstant && changes[input]; };
    const int count = static_cast<int>(std::count_if(steps[i].inputs.begin(), steps[i].inputs.end(), has_changed));
    const auto* scan = steps[i].rel->as<algebra::Scan>();
    changes[i] = scan ? changed.contains(scan->table->oid) : count > 0 || steps[i].rel->as<algebra::Self>();
    for (const int input : steps[i].inputs) {
      if (input != kConstant && reads_input(*steps[i].rel, changes[input], count - (changes[input] ? 1 : 0)))
        read[input] = true;
    }
  }
  std::set<uint32_t> tables;
  for (size_t i = steps.size(); i-- > 0;) {
    if (!read[i] || steps[i].stored) continue;
    if (const auto* scan = steps[i].rel->as<algebra::Scan>()) tables.insert(scan->table->oid);
    for (const int input : steps[i].inputs) {
      if (input != kConstant) read[input] = true;
    }
  }
  return tables;
}

}  // namespace ivm::plan
