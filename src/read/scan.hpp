// A scan of a view that runs a query in its place, as the view's owner and with the reader's snapshot.
#pragma once

#include "maintain/grouper.hpp"

namespace ivm::read {

// Makes that scan the relation's only path. It runs the definition, or else a fresh statement over the view itself.
// Call it from the server's side: it raises server errors.
void replace_paths(PlannerInfo* root, RelOptInfo* relation, bool from_definition);

// While the executor starts: the views for which the scan should return the stored rows plus a delta instead.
extern const std::map<Oid, maintain::Delta>* starting_deltas;

// Any other statement may check a row again after a concurrent update, and must find it where it was at first.
bool only_reads(const PlannedStmt& statement);

}  // namespace ivm::read
