// The lock plan. Two changes conflict if each one's delta would be wrong unless it saw the other, as when a new order
// and a new item for it are committed at the same time. Key locks make one of them wait.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Sets the step's `conflicts` and `lock_keys`.
void find_conflicts(Step& step, const algebra::Columns& columns);

}  // namespace ivm::plan
