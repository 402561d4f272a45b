// The planner's optional rules. Each makes some changes cheaper, and none affects a view's rows. A view keeps the set
// that it was created with, because the rules decide what it stores.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string_view>

namespace ivm::algebra {

enum class CostRule {
  kJoinRanges,
  kStoredJoinKeys,
  kSimplerJoins,
  kKeyedThresholds,

  kAsOfJoins,
  kFirstMatchJoins,
  kDirectSemiJoins,
  kNarrowedSubqueries,
  kKeyedNullMatches,

  kOrderStatistics,
  kDistinctLists,
  kFirstElements,
  kUserAggregates,
  kShownGroups,

  kUnseenChanges,
  kPartialAggregates,
  kLateColumns,

  kWindowRanges,
  kRankingLimits,
  kCappedRanks,
  kPartitionGroups,
  kMergedLimits,
};
using CostRules = std::set<CostRule>;

// As ivm.disabled_rules and labels spell them. A released name must keep its meaning.
inline constexpr auto kCostRuleNames = std::to_array<std::pair<CostRule, std::string_view>>({
    {CostRule::kJoinRanges, "join_ranges"},
    {CostRule::kStoredJoinKeys, "stored_join_keys"},
    {CostRule::kSimplerJoins, "simpler_joins"},
    {CostRule::kKeyedThresholds, "keyed_thresholds"},

    {CostRule::kAsOfJoins, "as_of_joins"},
    {CostRule::kFirstMatchJoins, "first_match_joins"},
    {CostRule::kDirectSemiJoins, "direct_semi_joins"},
    {CostRule::kNarrowedSubqueries, "narrowed_subqueries"},
    {CostRule::kKeyedNullMatches, "keyed_null_matches"},

    {CostRule::kOrderStatistics, "order_statistics"},
    {CostRule::kDistinctLists, "distinct_lists"},
    {CostRule::kFirstElements, "first_elements"},
    {CostRule::kUserAggregates, "user_aggregates"},
    {CostRule::kShownGroups, "shown_groups"},

    {CostRule::kUnseenChanges, "unseen_changes"},
    {CostRule::kPartialAggregates, "partial_aggregates"},
    {CostRule::kLateColumns, "late_columns"},

    {CostRule::kWindowRanges, "window_ranges"},
    {CostRule::kRankingLimits, "ranking_limits"},
    {CostRule::kCappedRanks, "capped_ranks"},
    {CostRule::kPartitionGroups, "partition_groups"},
    {CostRule::kMergedLimits, "merged_limits"},
});

std::optional<CostRule> cost_rule_named(std::string_view name);
CostRules all_cost_rules();

}  // namespace ivm::algebra
