#include "algebra/cost_rules.hpp"

namespace ivm::algebra {

std::optional<CostRule> cost_rule_named(std::string_view name) {
  for (const auto& [rule, own] : kCostRuleNames) {
    if (own == name) return rule;
  }
  return std::nullopt;
}

CostRules all_cost_rules() {
  CostRules result;
  for (const auto& [rule, name] : kCostRuleNames) result.insert(rule);
  return result;
}

}  // namespace ivm::algebra
