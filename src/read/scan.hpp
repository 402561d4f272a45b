// A scan of a view that runs a query in its place, as the view's owner and with the reader's snapshot.
#pragma once

#include "read/pending.hpp"
#include "rows/grouper.hpp"

namespace ivm::read {

// The cost of planning and starting that query, in the planner's units.
inline constexpr Cost kCostOfPlanning = 10;

// What a statement needs beyond the view's columns. Each level includes the one before.
enum class SystemColumns {
  kNone,
  kTransactions,  // xmin, xmax, cmin and cmax
  kCtid           // ctid, or TABLESAMPLE
};

// The plan node's custom_private. Its custom_exprs has the TABLESAMPLE clause, if there is one.
struct ScanOptions {
  // With `from_definition` the scan runs the view's query. With `delta` it adds that change to the stored rows. With
  // neither it runs a new statement over the view, and the hooks choose between the two for that statement.
  bool from_definition = false;
  const bytea* delta = nullptr;
  const bytea* clock = nullptr;  // the image of Pending::clock
  SystemColumns system_columns = SystemColumns::kNone;

  // The options for a scan that adds `pending`. It runs the view's query if there is no value, or it exceeds work_mem.
  static ScanOptions adding(const std::optional<Pending>& pending);
  List* to_list() const;
  static ScanOptions of(const List* list);
};

extern const CustomScanMethods kScanMethods;

// Whether the statement neither changes nor locks existing rows. One that does may recheck a row after a concurrent
// update (EvalPlanQual), and must then find the view's row at the same position as before.
bool never_rechecks(const PlannedStmt& statement);

}  // namespace ivm::read
