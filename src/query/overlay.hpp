// A scan that shows a store as if a pending delta had been applied to it.
//
// It wraps whichever scan the planner chooses, leaves out the rows that the delta removes, and merges in those that it
// adds. The delta is not part of the plan, so the plan can be made once and run with any delta, or with none.
#pragma once

#include <map>
#include <set>

#include "rows/grouper.hpp"

namespace ivm::query {

// The netted delta for each store that has one. It may have only the first of the table's columns.
using Overlays = std::map<Oid, rows::Delta>;

// Whether the scan can take this delta. It tests each added row at each rescan, so the delta must be small.
bool can_overlay(const rows::Rows& delta);

// Wraps every way to scan the relation. The query must read no system column of it, and lock no row. The planner must
// not have relied on a unique index, which a pending delta may violate. It raises server errors.
void add_overlay_to_paths(PlannerInfo* root, RelOptInfo* relation);

// Whether the plan has scans of the table, and all are wrapped.
bool is_overlaid(const PlannedStmt& statement, Oid table);

// While one exists, the planner wraps the scans of these tables.
class PlanOverlays {
 public:
  explicit PlanOverlays(const std::set<Oid>& tables);

 private:
  pg::Override<const std::set<Oid>*> tables_;
};

bool plans_overlay(Oid table);

// A plan that is started while one exists takes its deltas from here. It copies them.
class UseOverlays {
 public:
  explicit UseOverlays(const Overlays& overlays);

 private:
  pg::Override<const Overlays*> overlays_;
};

// overlay_scan.cpp. The node's custom_private has a list for each sort key: its column, operator and collation, and
// whether NULLs come first.
extern const CustomScanMethods kOverlayMethods;

}  // namespace ivm::query
