// Subqueries that take the place of backing tables, so that the delta queries of a view that does not exist can be
// checked.
#pragma once

#include "plan/plan.hpp"

namespace ivm::catalog {

// For each stored step, a FROM item with the columns of its backing table.
std::map<int, std::string> backing_table_stand_ins(const plan::Plan& plan);

}  // namespace ivm::catalog
