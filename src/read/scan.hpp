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
  kPlaces         // ctid, or TABLESAMPLE
};

// The plan node's custom_private. Its custom_exprs has the TABLESAMPLE clause, if there is one.
struct ScanOptions {
  bool from_definition;  // or else from a fresh statement over the view itself
  SystemColumns system_columns;

  List* to_list() const;
  static ScanOptions of(const List* list);
};

extern const CustomScanMethods kScanMethods;

// While the executor starts: the views for which the scan should return the stored rows plus a delta instead.
extern const std::map<Oid, rows::Delta>* starting_deltas;

// Any other statement may check a row again after a concurrent update, and must find it where it was at first.
bool only_reads(const PlannedStmt& statement);

}  // namespace ivm::read
