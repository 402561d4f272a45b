// Handles commands on a *plain base*: an ordinary materialized view that incremental views read.
//
// A materialized view cannot have triggers, and its rows change only by DDL, so the change is captured when the command
// ends. To the views above, each command then looks like something that can happen to a table:
//
//   REFRESH CONCURRENTLY   a DELETE and an INSERT of the rows that differ
//   REFRESH                a TRUNCATE and a load: the views are rebuilt, and older snapshots run their queries
//   REFRESH WITH NO DATA   an obstacle: the views are suspended until the next REFRESH
//   SET ACCESS METHOD      the same as REFRESH, because the rewrite is not MVCC-safe either
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// Takes the locks that keep a refresh of the ordinary materialized view from deadlocking over the views above it.
void lock_for_base_refresh(Oid base, const RefreshMatViewStmt& refresh);
// These two enclose the REFRESH of any ordinary materialized view. It is Command::view, and must be locked.
void before_base_refresh(const Command& command);
void after_base_refresh(const Command& command, const RefreshMatViewStmt& refresh);

// Has the views above rebuilt, if there are any, after a command that has rewritten the ordinary materialized view.
void note_base_replaced(Oid base);

}  // namespace ivm::ddl
