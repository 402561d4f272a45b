// Reading your own writes.
//
// A view is brought up to date at commit, and a read never writes. So when its stored rows are not what the reader
// must see, the statement is planned again, for that one run, with a scan that answers from the view's query.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

void install_hooks();

// Whether the relation is an incremental view whose stored rows may not be the ones that this snapshot must see.
bool must_bypass(Oid view, Snapshot snapshot);
// A refresh replaces the rows in a way that an older snapshot cannot see past, and so does a TRUNCATE or an ATTACH
// PARTITION beneath the view. This is also true of rows that await a repair or a postponed catch-up.
bool refreshed_after(Oid view, Snapshot snapshot);

// While set, views are read as they are stored.
extern bool stored_rows_only;
// REFRESH CONCURRENTLY compares this view's stored rows with new ones, and deletes them by ctid.
extern Oid being_refreshed;
// While set, views are answered from their queries, so deferred ones are as if they had caught up.
extern bool definitions_only;

}  // namespace ivm::read
