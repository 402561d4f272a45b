// Turns into columns the operands by which a join finds rows, if no index on a user's table can hold them.
//
// In `spend s JOIN budget b ON b.month = to_char(s.at, 'YYYY-MM')`, `spend` gets a projection with the month. That is
// not IMMUTABLE, so plan/access.hpp stores the projection, and indexes the column.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

algebra::RelPtr compute_stored_keys(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
