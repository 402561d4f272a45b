// Turns correlated subqueries into joins, for which there are delta rules.
//
// Where it is safe, the conditions that read the outer row are pulled up into a join condition:
//
//     SELECT k, (SELECT sum(x) FROM b WHERE b.k = a.k) FROM a
//     SELECT a.k, g.sum FROM a LEFT JOIN (SELECT k, sum(x) FROM b GROUP BY k) g ON g.k = a.k
//
// A subquery of which only one row matters can keep any conditions, as a lookup join (optimize/lookup_joins.hpp). Any
// other correlation, such as `b.k < a.k` here, is removed by the general method of optimize/domain.hpp.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// A subquery with no free column, and the conditions that tie its rows to an outer row.
struct Lifted {
  algebra::RelPtr rel;
  algebra::Exprs conjuncts;
};

// Afterwards no node that reads a table has a free column, every recursive term is linear in its own
// result, and no outer join has a condition that may raise an error for a pair of rows.
algebra::RelPtr decorrelate(const algebra::RelPtr& root, algebra::Builder& builder, algebra::Shaping shaping);

// Restores the values that aggregates have over no rows, such as 0 for count(*). `scalar` is a Reduce without GROUP BY.
// `joined` is the left join of the outer rows to a grouped version of it, so the aggregates, `values`, are NULL where
// there is no group. So is the column `present`. The result has the columns `passed`, and then those of `scalar`.
algebra::RelPtr fill_empty_groups(const algebra::RelPtr& joined, const algebra::Cols& passed,
                                  const algebra::Rel& scalar, const algebra::Cols& values, algebra::Col present,
                                  const algebra::Builder& builder);

}  // namespace ivm::optimize
