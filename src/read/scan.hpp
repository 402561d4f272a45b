// A scan of a view that runs a query in its place, as the view's owner and with the reader's snapshot.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

// Makes that scan the relation's only path. It runs the definition, or else a fresh statement over the view itself.
// Call it from the server's side: it raises server errors.
void replace_paths(PlannerInfo* root, RelOptInfo* relation, bool from_definition);

}  // namespace ivm::read
