// Decides how the groups of each Reduce are written: whether their writers may pass each other, and whether the view's
// own rows can hold their state.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Whether changes to the aggregate can be added up before its stored state is known.
bool can_be_deposited(const algebra::Aggregate& aggregate);

// Sets Step::queueing and Plan::shown_groups. Call it once it is known which steps are stored.
void choose_group_storage(Plan& plan);

// The steps whose writers need not wait for a busy group.
std::set<int> steps_with_escrow(const Plan& plan);

}  // namespace ivm::plan
