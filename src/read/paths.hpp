// Offers the planner the scan that answers for a view, in place of all its own ways to read the stored rows.
#pragma once

#include "read/scan.hpp"

namespace ivm::read {

// It sets the system columns of `options` itself.
// Call it from the server's side: it raises server errors.
void replace_paths(PlannerInfo* root, RelOptInfo* relation, ScanOptions options);

}  // namespace ivm::read
