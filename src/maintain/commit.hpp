// Runs maintenance: for all the views that a transaction has touched as it commits, or for one from scratch.
#pragma once

#include "maintain/as_owner.hpp"
#include "maintain/grouper.hpp"

namespace ivm::maintain {

// Computes a view and its backing tables from scratch, creating those that are missing. The caller holds at least
// an ExclusiveLock on it, or a deferred view's position. A view that has rows is changed row by row, so readers need
// not wait.
void build(Oid view, bool is_empty);
// The same for DDL, which may be that of a role that cannot read all of the view's tables.
void build_for_command(const catalog::View& view, bool is_empty);

// Runs a view's program on the deltas of its scans, and passes its change on to whatever reads the view.
void apply(catalog::View& view, std::vector<Delta> deltas);
void check_not_being_written(const catalog::View& view);

void maintain_before_commit();
// The same in the middle of a transaction, which then holds the locks for longer.
void maintain_immediate_views();

}  // namespace ivm::maintain
