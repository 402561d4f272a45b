// Reads and writes the log tables, ivm.log and ivm.positions.
//
// They are materialized views, like backing tables, so that no publication or dump reads them.
#pragma once

#include "pg/catalog.hpp"
#include "rows/rows.hpp"

namespace ivm::log {

bool is_log_table(Oid relation);
// False while the extension is being created or dropped.
bool has_log_tables();
// Whether another transaction, running or prepared, has opened one of them for writing.
bool log_tables_have_writers();
// Marks the log tables as populated, so that VACUUM FULL rewrites them. Release 0.1 left them unpopulated to keep users
// from reading them. Now read/internal.cpp does that, so they also get an access method that loads this library.
void populate_log_tables();

// An open log table. Its index is on its leading columns, and the first column is the OID of a relation.
class LogTable {
 public:
  // The name must be a string literal, because a cache keeps the pointer.
  LogTable(const char* name, LOCKMODE lock);

  void insert(rows::Row row) const;
  void update(ItemPointer place, rows::Row row) const;
  // Does nothing if another transaction has removed the row, or is removing it.
  void remove(ItemPointer place) const;
  // Visits in index order the rows that the active snapshot sees, until `visit` returns false.
  void scan(std::span<ScanKeyData> keys, pg::Callback<bool(rows::Row, ItemPointer)> visit) const;

  static ScanKeyData relation_is(Oid relation, StrategyNumber strategy = BTEqualStrategyNumber);

 private:
  pg::Table table_;
};

}  // namespace ivm::log
