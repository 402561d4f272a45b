// Lets an index give the order of the rows whose key is NULL.
//
// The server knows that `k = 1` leaves one value of k, and so that an index on (k, x) then gives the order of x. It
// does not know that of `k IS NULL`, and would sort the whole group to find its first row or its maximum.
#pragma once

#include "pg/error.hpp"

namespace ivm::query {

// Adds the ordered index scans that the server has overlooked for that reason. It is for the hook on a table's paths.
void add_null_key_paths(PlannerInfo* root, RelOptInfo* relation);

}  // namespace ivm::query
