// Stores the left rows of a semi join if they come from a filtered join.
//
// Each changed right row asks for the left rows that it matches. A filtered join often has none, but finds that out
// only after probing several tables. Its backing table answers with one probe, and has only the rows that the query
// wants.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

void store_outer_rows(Plan& plan);

}  // namespace ivm::plan
