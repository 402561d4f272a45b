// A scan of a view that runs a query in its place, as the view's owner and with the reader's snapshot.
#pragma once

#include "rows/grouper.hpp"

namespace ivm::read {

// The planner's idea of what it costs to start the query.
inline constexpr Cost kCostOfPlanning = 10;

// What a statement needs beyond the view's columns. Each level includes the one before.
enum class SystemColumns {
  kNone,
  kTransactions,  // xmin, xmax, cmin and cmax
  kCtid           // ctid, or TABLESAMPLE
};

// The plan node's custom_private. Its custom_exprs has the TABLESAMPLE clause, if there is one.
struct ScanOptions {
  // The scan runs the view's query, or adds a change to the stored rows. With neither it runs a fresh statement over
  // the view itself, which makes that choice.
  bool from_definition = false;
  const bytea* delta = nullptr;  // from pack_delta
  SystemColumns system_columns = SystemColumns::kNone;

  List* to_list() const;
  static ScanOptions of(const List* list);
};

extern const CustomScanMethods kScanMethods;

// A change to a view in a form that a plan can hold.
const bytea* pack_delta(const rows::Rows& delta);

// Any other statement may check a row again after a concurrent update, and must find it where it was at first.
bool only_reads(const PlannedStmt& statement);

}  // namespace ivm::read
