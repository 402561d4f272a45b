// Keeps old snapshots from reading stored rows that no longer match what they see of the tables.
//
// TRUNCATE and ATTACH PARTITION take effect in every snapshot at once, whereas the resulting change to a view's rows is
// visible only to later snapshots. The commit therefore marks the view, and a snapshot that is older than the mark runs
// the view's query instead of reading its rows.
//
// The mark is a new row version of the view's label, whose xmin is compared with the snapshot. The view's row in
// pg_class cannot serve, because GRANT and CREATE INDEX CONCURRENTLY rely on nobody else updating it.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Marks an immediate view as outdated by this transaction. The caller holds the view's label lock.
void outdate(Oid view);
// Whether this snapshot must not use the stored rows of an immediate view: either a transaction that it does not see
// has outdated them, or they are known to be damaged.
bool is_outdated_for(Oid view, Snapshot snapshot);

// Whether time alone can outdate the stored rows of an immediate view: it has a clock, or so does an immediate view
// beneath it. Unlike View::clocks, this does not need the view to be loaded and planned.
bool follows_clock(Oid view);
// Label::escrow, likewise. The result is valid until the next call.
const std::set<int>& escrow_of(Oid view);

}  // namespace ivm::catalog
