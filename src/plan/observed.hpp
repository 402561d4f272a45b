// Finds what the steps above a join can tell about the rows of its inputs, so that a change which they cannot tell from
// none is dropped before any lookup.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Sets Step::observed. It must be known which steps are stored.
void note_observed_values(Plan& plan);

}  // namespace ivm::plan
