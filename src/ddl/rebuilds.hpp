// Rebuilds that wait for the commit, so that a migration which replaces many functions rebuilds each view once.
#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

// Until then an immediate view is read through its query, and a deferred one keeps its rows unless it is refreshed.
void rebuild_at_commit(const catalog::View& view);
bool may_await_rebuild(Oid view);
// Called before upkeep at commit. It leaves out the views that were rebuilt, or whose change was rolled back.
void run_pending_rebuilds();
// Called when the transaction ends.
void forget_pending_rebuilds();

}  // namespace ivm::ddl
