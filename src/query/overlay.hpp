// A scan that shows a store as if a pending delta had been applied to it.
//
// It wraps whichever scan the planner chooses, leaves out the rows that the delta removes, and merges in those that it
// adds. The delta is not part of the plan, so the plan can be made once and run with any delta, or with none.
#pragma once

#include "query/pending_rows.hpp"

namespace ivm::query {

// A scan finds the added rows by a hash if its conditions equate columns with values. Otherwise it tests each of them
// at each rescan, which is acceptable up to this many.
inline constexpr int64 kFewPendingRows = 2000;

bool can_overlay(const PendingRows& rows);

// Wraps every way to scan the relation. The query must read no system column of it, and lock no row. The planner must
// not have relied on a unique index, which a pending delta may violate. It raises server errors.
void add_overlay_to_paths(PlannerInfo* root, RelOptInfo* relation);

// Whether the plan has scans of the table, and all are wrapped and can take so many pending rows.
bool is_overlaid(const PlannedStmt& statement, Oid table, size_t pending_rows);

// While one exists, the planner wraps the scans of these tables.
class PlanOverlays {
 public:
  explicit PlanOverlays(const std::set<Oid>& tables);

 private:
  pg::Override<const std::set<Oid>*> tables_;
};

bool plans_overlay(Oid table);

// A plan that is started while one exists takes its pending rows from here.
class UseOverlays {
 public:
  explicit UseOverlays(const Overlays& overlays);

 private:
  pg::Override<const Overlays*> overlays_;
};

// overlay_scan.cpp. The node's custom_private has two lists of lists:
// - for each sort key its column, operator and collation, and whether NULLs come first;
// - for each column that must equal a value in custom_exprs, the fields of PendingRows::KeyColumn, and the hash
// function
//   for that value.
enum OverlayField : int { kOverlaySortKeys, kOverlayHashKeys };
extern const CustomScanMethods kOverlayMethods;

}  // namespace ivm::query
