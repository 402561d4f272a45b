// Turns correlated subqueries into joins.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Afterwards no node that reads a table has a free column, every recursive term is linear in its own
// result, and no outer join has a condition that may raise an error for a pair of rows.
algebra::RelPtr decorrelate(const algebra::RelPtr& root, algebra::Builder& builder);

// A scalar Reduce has been given keys and joined to the outer rows, which left NULLs where there was no group.
// Puts the aggregates' values over no rows there. `present` is a column that is NULL in those rows.
algebra::RelPtr fill_empty_groups(const algebra::RelPtr& joined, const algebra::Cols& passed,
                                  const algebra::Rel& scalar, const algebra::Cols& values, algebra::Col present,
                                  const algebra::Builder& builder);

}  // namespace ivm::optimize
