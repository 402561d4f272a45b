// Finds the joins in which a row has at most one match.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Sets `single_match` and `keyed_joins` in every step.
void note_unique_joins(Plan& plan);

}  // namespace ivm::plan
