// Runs maintenance: for all the views that a transaction has touched as it commits, or for one from scratch.
#pragma once

#include "maintain/as_owner.hpp"
#include "rows/grouper.hpp"

namespace ivm::maintain {

// Computes a view and its backing tables from scratch, creating those that are missing. The caller keeps other commits
// away from it, or holds a deferred view's position. A view that has rows is changed row by row, so readers need not
// wait.
void build(Oid view, bool is_empty);
// The same for DDL, which may be that of a role that cannot read all of the view's tables.
void build_for_command(const catalog::View& view, bool is_empty);

// Runs a view's program on the deltas of its scans, and passes its change on to whatever reads the view.
// Returns false if the stored rows did not match the change. The view must then be rebuilt.
[[nodiscard]] bool apply(catalog::View& view, std::vector<rows::Delta> deltas);
void warn_of_damage(const catalog::View& view, bool rebuilt);
void check_not_being_written(const catalog::View& view);

void maintain_before_commit();
// The same for the immediate views alone, when more changes are to follow. The transaction then holds gates, so
// unless it is committing or has kept the writers out, its next wait for one of them is a deadlock.
void maintain_immediate_views();

}  // namespace ivm::maintain
