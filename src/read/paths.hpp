// Offers the planner the scan that answers for a view, in place of all its own ways to read the stored rows.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

// The scan runs the definition, or else a fresh statement over the view itself.
// Call it from the server's side: it raises server errors.
void replace_paths(PlannerInfo* root, RelOptInfo* relation, bool from_definition);

}  // namespace ivm::read
