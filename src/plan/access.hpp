// How delta queries find rows: the indexes that they probe, and the steps that are stored to carry one.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

void choose_access(Plan& plan);

}  // namespace ivm::plan
