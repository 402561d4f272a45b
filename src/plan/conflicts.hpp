// The lock plan: which concurrent changes to a step's inputs do not commute.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

void find_conflicts(Step& step, const algebra::Columns& columns);

}  // namespace ivm::plan
