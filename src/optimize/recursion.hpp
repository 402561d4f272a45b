// Analyses and rewrites the operators between a recursion's Self and the top of its recursive term.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Whether `rel` is linear in recursion `id`: what it derives from a set of recursive rows is the sum of what it derives
// from each of them alone. A join to a table is linear. GROUP BY or LIMIT over the recursive rows is not.
bool linear(const algebra::Rel& rel, int id);

// Appends the column `col` to Self, and passes it up through each operator to `rel`, which must be linear.
algebra::RelPtr carry_from_self(const algebra::RelPtr& rel, algebra::Col col, const algebra::Builder& builder);

// Applies carry_from_self() to every recursion that reads a table, with a new column for the rank of the recursive row.
algebra::RelPtr add_ranks(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
