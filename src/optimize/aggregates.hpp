// Rewrites a Reduce so that a change need not read its group for the aggregates that have shortcuts
// (algebra/shortcut.hpp). If another aggregate makes every change read the group, they are computed in that same pass.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Computes the aggregates that need only a few of a group's rows in branches of their own, and merges the branches:
//
//     SELECT k, count(*), array_agg(DISTINCT x), (array_agg(y ORDER BY z))[1] FROM t GROUP BY k
//
//     SELECT k, sole(n), sole(xs), sole(ys)[1] FROM (
//       SELECT k, count(*) AS n, NULL AS xs, NULL AS ys FROM t GROUP BY k
//       UNION ALL SELECT k, NULL, array_agg(DISTINCT x), NULL FROM (SELECT DISTINCT k, x FROM t) GROUP BY k
//       UNION ALL SELECT DISTINCT ON (k) k, NULL, NULL, ARRAY[y] FROM t ORDER BY k, z) GROUP BY k
//
// The first branch always has the other aggregates, and a row for every group. A union needs no equality between NULL
// keys, as a join of the branches would. The graph must have been pruned, and is again afterwards.
algebra::RelPtr split_aggregates(const algebra::RelPtr& root, algebra::Builder& builder);

// Gives percentiles and users' aggregates their accumulators, and the stored steps that those read as further inputs of
// their Reduce: see Aggregate::source. Other rewrites do not know such inputs, so this one must be the last.
algebra::RelPtr add_aggregate_sources(const algebra::RelPtr& root, algebra::Builder& builder);

// Keeps shortcuts from making a plan so large that it would be refused.
class ShortcutBudget {
 public:
  explicit ShortcutBudget(const algebra::RelPtr& root) : steps_(algebra::bottom_up(root).size()) {}
  // Whether the node is a Reduce that has such aggregates, and can take their shortcuts. If so, it counts their steps.
  bool admits(const algebra::Rel& rel, bool (*is_wanted)(const algebra::Aggregate&));

 private:
  size_t steps_;
};

}  // namespace ivm::optimize
