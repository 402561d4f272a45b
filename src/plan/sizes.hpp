// Keeps every query of a plan small, however large the definition is.
//
// A step that is not stored is written out in each query that reads it. So the queries of a chain of outer joins grow
// with the chain, and those of nested subqueries that are each read twice double at every level. The server's planner
// needs far more than linear time for either. Storing a step cuts them short.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Refuses the view if `count` is above kMaxSteps.
void check_step_count(size_t count);

// Stores the steps whose queries read too many tables. `slack` multiplies the limits. Returns whether it stored any.
bool store_large_steps(Plan& plan, size_t slack = 1);

}  // namespace ivm::plan
