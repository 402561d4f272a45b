#include "plan/clock.hpp"

#include <algorithm>

#include "algebra/carried.hpp"
#include "algebra/checkpoint.hpp"
#include "optimize/clock.hpp"

namespace ivm::plan {
using namespace algebra;
namespace {

// The position in the Clock of each column of an alias.
std::map<Col, size_t> clock_positions(const Rel& alias) {
  std::map<Col, size_t> result;
  for (size_t i = 0; i < alias.cols.size(); ++i)
    result[alias.cols[i]] = position(alias.inputs[0]->cols, alias.as<Union>()->sources[0][i]);
  return result;
}

// The outputs of the last step, in terms of the view's columns and the clock values. No value if its conditions read
// the clock, or an output that does also reads something that the view does not show.
std::optional<std::vector<std::string>> outputs_from_view(const Rel& root) {
  const auto* block = root.as<Block>();
  if (!block || !optimize::is_clock_alias(*root.inputs.back())) return std::nullopt;
  const ColSet clock = set_of(root.inputs.back()->cols);
  if (overlaps(columns_of(block->conjuncts), clock)) return std::nullopt;

  const auto view_column = [](size_t index) { return "c" + std::to_string(index + 1); };
  std::map<Col, std::string> names;
  for (size_t i = 0; i < block->outputs.size(); ++i) names[block->outputs[i].as_column()] = view_column(i);
  for (const auto& [col, position] : clock_positions(*root.inputs.back()))
    names[col] = "$" + std::to_string(position + 1);

  std::vector<std::string> result;
  for (const Expr& output : block->outputs) {
    const ColSet reads = output.columns();
    if (!overlaps(reads, clock)) {
      result.push_back(view_column(result.size()));
      continue;
    }
    result.push_back(output.sql(names));
    if (!std::ranges::all_of(reads, [&](Col col) { return names.contains(col); }) ||
        readable(result.back()) != result.back())
      return std::nullopt;
  }
  return result;
}

// Whether the node's rows can be had without reading a table.
bool is_at_hand(const Plan& plan, int position) {
  if (position == kConstant || plan.steps[position].stored) return true;
  const Step& step = plan.steps[position];
  checkpoint();
  return !step.inputs.empty() && std::ranges::all_of(step.inputs, [&](int input) { return is_at_hand(plan, input); });
}

}  // namespace

const std::vector<ClockValue>& clock_values(const Plan& plan) {
  static const std::vector<ClockValue> none;
  return plan.clock == kConstant ? none : plan.steps[plan.clock].rel->as<Clock>()->values;
}

std::vector<const ClockValue*> pervasive_values(const Plan& plan, const Step& step) {
  std::vector<const ClockValue*> result;
  for (const RelPtr& input : step.rel->inputs) {
    if (!optimize::is_clock_alias(*input)) continue;
    for (const auto& [col, position] : clock_positions(*input)) {
      if (clock_values(plan)[position].pervasive) result.push_back(&clock_values(plan)[position]);
    }
  }
  return result;
}

PervasiveReads pervasive_reads(const Plan& plan) {
  using Method = PervasiveReads::Method;
  std::vector<const Step*> users;
  for (const Step& step : plan.steps) {
    if (!pervasive_values(plan, step).empty()) users.push_back(&step);
  }
  if (users.empty()) return {};
  if (users == std::vector{&plan.steps.back()}) {
    if (auto outputs = outputs_from_view(*plan.root)) return {Method::kReevaluate, std::move(*outputs)};
  }
  const auto reads_stored_steps = [&](const Step* step) {
    return step->strategy == Strategy::kJoin && step->recursion < 0 &&
           std::ranges::all_of(step->inputs, [&](int input) { return is_at_hand(plan, input); });
  };
  return {std::ranges::all_of(users, reads_stored_steps) ? Method::kDelta : Method::kQuery};
}

bool may_fail_under_old_clock(const Plan& plan, bool through_views) {
  return std::ranges::any_of(plan.steps, [&](const Step& step) {
    // A recursion may pass its limits.
    const bool open_ended = step.rel->as<Fixpoint>() || step.rel->as<Recompute>() || step.rel->as<Apply>();
    return (through_views || step.rel->has_clock) &&
           (open_ended || std::ranges::any_of(expressions_of(step.rel->op), &Expr::fragile));
  });
}

}  // namespace ivm::plan
