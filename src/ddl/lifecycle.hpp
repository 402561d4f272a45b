// Starting and stopping the maintenance of a view.
#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

enum class Rows { kEmpty, kStale };

// Sets up whatever the view lacks, and computes it. `capturing` says that its tables' writes were being recorded
// for it all along, so that running writers need not be waited for.
void populate(Oid view, Rows rows, bool capturing);
// Rebuilds a suspended view if nothing keeps it from being maintained any longer.
void resume(Oid view);

// Waits for the writers of the views' tables, and keeps new ones out. A command calls this before it locks what their
// commits need, because it would deadlock with them if its transaction came to wait for them later.
void exclude_writers(const std::set<Oid>& views);

// The tables and views that a view's query scans, found without planning it.
std::set<Oid> tables_named_by(Oid view);
// The same with their children: all that carry capture triggers for it.
std::set<Oid> tables_beneath(Oid view);

// Refuses to populate a view that is one too many for a table.
void check_views_per_table(const catalog::View& view);
}  // namespace ivm::ddl
