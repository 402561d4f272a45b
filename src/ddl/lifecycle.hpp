// Starts and resumes the maintenance of a view, and takes the locks that commands need for that.
#pragma once

#include "maintain/rebuild.hpp"
#include "pg/lock_set.hpp"

namespace ivm::ddl {

using maintain::Contents;
// Whether the writes to the view's tables have been captured for it until now.
enum class Capture {
  kStarting,  // they have not, so populate must wait for the transactions that are writing
  kRunning,   // they have, so those transactions will maintain the view when they commit
};

// Creates the triggers, backing tables and indexes that the view lacks, computes its rows, and resumes the views above.
void populate(Oid view, Contents contents, Capture capture);
// Prepares for a rebuild after the view's inlined functions may have changed. It waits for the writers of the tables,
// records what the functions name now, and gives the capture triggers to the tables that the view gains.
void follow_bodies(const catalog::View& view);
// Removes that record from a view that is no longer maintained.
void forget_bodies(Oid view);
// Rebuilds a suspended view if nothing keeps it from being maintained any longer.
void resume(Oid view);

// Waits for the transactions that are writing the views' tables, and blocks new writers. A command calls this before it
// locks anything that their commits need. Otherwise it would deadlock with them if its transaction later had to wait
// for them. A catch-up counts as a writer of its deferred view.
void exclude_writers(const std::set<Oid>& views);
// The locks that a command must take all at once to compute a view anew: `mode` on the view, and what the build needs
// beneath it, at any depth. Whoever holds one of those may need the view in order to commit or to catch up, so holding
// the view while waiting for them could deadlock.
std::vector<pg::Lock> locks_to_build(Oid view, LOCKMODE mode);

// Raises an error if populating the view would exceed ivm.max_views_per_table for one of its tables.
void check_views_per_table(const catalog::View& view);

}  // namespace ivm::ddl
