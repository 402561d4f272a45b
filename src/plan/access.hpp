// How delta queries find rows: the indexes that they probe, and the steps that are stored to carry one.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Sets `indexes` in every step, and `hashed`, `hashed_keys` and `split` in the plan. Where a step looks up rows that no
// index on a table can find, such as those of a union, it sets `stored` in the step that has them.
void choose_access(Plan& plan);
// Sets Index::filters.
void note_index_filters(Plan& plan);

}  // namespace ivm::plan
