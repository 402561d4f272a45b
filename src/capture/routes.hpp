// Takes the rows of a table to the transition tables of everything that scans it: itself, and its ancestors.
#pragma once

#include "capture/changes.hpp"

namespace ivm::capture {

// Null if nothing reads the source. It is cached.
rows::LayoutPtr layout_of(rows::Source source);
bool has_subscribers(Oid relation);

class Routes {
 public:
  // The routes of a table's rows. They are cached.
  static std::shared_ptr<Routes> of(Oid table);
  // The same, for a row that the running command has written. The result lasts until the next call.
  static Routes& of_written(Oid table);
  // Only those that lead to the given relations, read with their children.
  Routes(Oid table, const std::vector<Oid>& ancestors, bool to_itself);

  bool empty() const { return routes_.empty(); }
  // A row of the table, which has at least the columns that the routes need.
  void record(rows::Row row, int64 weight);
  // Either slot may be null. Returns whether it recorded anything.
  bool record(TupleTableSlot* removed, TupleTableSlot* added, bool in_trigger);
  // The set is numbered as the executor's are, with room for the system columns.
  bool reads_any(const Bitmapset* columns) const;
  // Every row that the table has now.
  void record_all(Oid table, int64 weight);
  void truncating(Relation table);

 private:
  struct Route {
    rows::LayoutPtr layout;
    std::vector<size_t> positions;  // of the layout's columns in the table's rows
    rows::RowBuffer buffer;
  };
  void add(Oid table, const rows::LayoutPtr& layout);
  void replace() const;
  static void record(Route& route, rows::Row row, int64 weight);
  rows::Row read(TupleTableSlot* slot) const;

  Oid table_;
  std::vector<Route> routes_;
  int width_ = 0;
};

}  // namespace ivm::capture
