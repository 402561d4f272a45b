// Starts and resumes the maintenance of a view.
#pragma once

#include "maintain/rebuild.hpp"

namespace ivm::ddl {

using maintain::Contents;
// Whether the writes to the view's tables have been captured for it until now.
enum class Capture {
  kStarting,  // they have not, so populate must wait for the transactions that are writing
  kRunning,   // they have, so those transactions will maintain the view when they commit
};

// When the plan is chosen again for the rows that the tables have now. Readers must be locked out for that.
enum class Planning { kIfEmpty, kAfresh };

// Creates the triggers, backing tables and indexes that the view lacks, computes its rows, and resumes the views above.
void populate(Oid view, Contents contents, Capture capture, Planning planning = Planning::kIfEmpty);
// Prepares for a rebuild after the view's inlined functions may have changed. It waits for the writers of the tables,
// records what the functions name now, and gives the capture triggers to the tables that the view gains.
void follow_bodies(const catalog::View& view);
// Removes that record from a view that is no longer maintained.
void forget_bodies(Oid view);
// Rebuilds a suspended view if nothing keeps it from being maintained any longer.
void resume(Oid view);

// Raises an error unless the view may be built from this table, partition or materialized view.
void admit_source(Oid view, Oid source);
// Raises an error if populating the view would exceed ivm.max_views_per_table for one of its tables.
void check_views_per_table(const catalog::View& view);

}  // namespace ivm::ddl
