// Replaces the planner's paths for a view's stored rows with paths for the custom scan in read/scan.hpp.
#pragma once

#include "read/scan.hpp"

namespace ivm::read {

// It fills in `options.system_columns` itself. It raises server errors, so call it from a hook or inside pg::call.
void replace_paths(PlannerInfo* root, RelOptInfo* relation, ScanOptions options);

// Whether the statement only reads, and uses no system column of the relation.
bool allows_overlay(PlannerInfo* root, const RelOptInfo& relation);

}  // namespace ivm::read
