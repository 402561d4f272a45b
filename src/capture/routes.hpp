// Records the rows that are written to a table. Views may read them through several sources: the table itself, with or
// without ONLY, and each of its ancestors. A *route* leads to one such source, and picks out the columns that are read.
#pragma once

#include "capture/changes.hpp"

namespace ivm::capture {

// The columns to capture for a source, or null if nothing reads it. The result is cached.
rows::LayoutPtr layout_of(rows::Source source);
bool has_subscribers(Oid relation);

class Routes {
 public:
  // Who reports a written row: the row trigger, or the executor as it writes the row.
  enum class Caller { kTrigger, kExecutor };

  // The routes of a table's rows. They are cached.
  static std::shared_ptr<Routes> of(Oid table);
  // A faster of(), for a table that the running command is writing. The result lasts until the next call.
  static Routes& of_written(Oid table);
  // The routes to the given ancestors, as they are read without ONLY. `OnlyRoute` is the route to ONLY the table.
  enum class OnlyRoute { kWith, kWithout };
  Routes(Oid table, const std::vector<Oid>& ancestors, OnlyRoute only_route);

  bool empty() const { return routes_.empty(); }
  // Records a row of the table. It must have at least the columns that the routes need.
  void record(rows::Row row, int64 weight);
  // Records an update, or with one slot null, an insert or a delete. An update that changes no column that is read is
  // skipped. Returns whether anything was recorded.
  bool record(TupleTableSlot* removed, TupleTableSlot* added, Caller caller);
  // Whether a route needs one of the columns. Their numbers are offset by FirstLowInvalidHeapAttributeNumber.
  bool reads_any(const Bitmapset* columns) const;
  // Records every row that the table has now.
  void record_all(Oid table, int64 weight);
  // Records what this transaction has deleted from the table and inserted into it, from the command `first` on. It
  // scans the table, and is for writes that fire no trigger. The caller must have kept other writers out.
  void record_written_since(CommandId first);
  // Call this before the table is truncated.
  void truncating(Relation table);

 private:
  struct Route {
    rows::LayoutPtr layout;
    std::vector<size_t> positions;  // of the layout's columns in the table's rows
    rows::RowBuffer buffer;
  };
  void add(Oid table, const rows::LayoutPtr& layout);
  void note_all_replaced() const;
  // `other` is the row's other version, if it is being updated.
  static void record(Route& route, rows::Row row, int64 weight, const rows::Row* other = nullptr);
  rows::Row read(TupleTableSlot* slot) const;

  Oid table_;
  std::vector<Route> routes_;
  int width_ = 0;  // how many of the table's leading columns must be extracted from a slot
};

}  // namespace ivm::capture
