// Puts the rebuild of a view off until the commit, so that a migration which replaces many functions rebuilds each view
// once.
#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

// Marks the view for a rebuild, and takes the locks that the rebuild will need. Until the commit, a read of an
// immediate view runs its query, and a deferred view keeps its old rows unless it is refreshed.
void rebuild_at_commit(const catalog::View& view);
// Whether this transaction has called rebuild_at_commit for the view. The call may have been rolled back since.
bool may_await_rebuild(Oid view);
// Called at commit, before maintenance. It skips a view that has been rebuilt since, or whose mark was rolled back.
void run_pending_rebuilds();
// Called when the transaction ends.
void forget_pending_rebuilds();

}  // namespace ivm::ddl
