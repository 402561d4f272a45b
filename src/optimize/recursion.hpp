// The path from a recursion's Self to the top of its recursive term.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Whether the rows that `rel` derives from a sum of recursive rows are the sum of those it derives from each.
bool linear(const algebra::Rel& rel, int id);

// Gives Self a new last column, and carries it up to `rel`, which must be linear.
algebra::RelPtr carry_from_self(const algebra::RelPtr& rel, algebra::Col col, const algebra::Builder& builder);

// Does that with the rank, for every recursion that reads a table.
algebra::RelPtr add_ranks(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
