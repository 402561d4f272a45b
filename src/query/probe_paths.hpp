// Makes the server's planner start a small change's query from the change, whatever the statistics say.
//
// Turning sequential scans off is not enough. The planner then reads a whole index instead, or all the rows that pass a
// filter, if it believes that those are few. And the plan outlives that belief, since it is cached.
#pragma once

#include "pg/error.hpp"

namespace ivm::query {

// Revises the ways to read a table, so that those which look up a value from another row come first. It expects paths
// that were made with sequential and bitmap scans turned off.
void prefer_probes(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry& entry);

}  // namespace ivm::query
