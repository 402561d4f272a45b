// Turns the operands of join conditions into columns, so that a backing table can be indexed by them.
//
// In `(SELECT k, sum(x) AS total FROM a GROUP BY k) g JOIN b ON g.total + 1 = b.y`, the input `g` gets a column for
// `total + 1`, and the join compares that column.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

algebra::RelPtr compute_operands(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
