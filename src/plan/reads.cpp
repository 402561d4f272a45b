#include "plan/reads.hpp"

#include <algorithm>

namespace ivm::plan {
namespace {

struct InputChanges {
  bool own;    // the input in question has changed
  int others;  // how many of the step's other inputs have
};

// Whether a step reads the rows of one of its inputs.
bool reads_input(const Step& step, InputChanges changes) {
  const Reads reads = traits_of(step.strategy).reads;
  return reads != Reads::kNothing && (changes.others > 0 || (changes.own && reads == Reads::kAllInputs));
}

}  // namespace

std::set<uint32_t> tables_read(const Plan& plan, const std::set<uint32_t>& changed) {
  const std::vector<Step>& steps = plan.steps;
  std::vector<bool> changes(steps.size()), read(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto has_changed = [&](int input) { return input != kConstant && changes[input]; };
    const int count = static_cast<int>(std::count_if(steps[i].inputs.begin(), steps[i].inputs.end(), has_changed));
    const auto* scan = steps[i].rel->as<algebra::Scan>();
    changes[i] = scan ? changed.contains(scan->table->oid) : count > 0 || steps[i].strategy == Strategy::kFeedback;
    if (steps[i].strategy == Strategy::kTick) changes[i] = changed.contains(kClockTable);
    for (const int input : steps[i].inputs) {
      if (input != kConstant &&
          reads_input(steps[i], {.own = changes[input], .others = count - (changes[input] ? 1 : 0)}))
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
