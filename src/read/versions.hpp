// System columns for the rows that a read computes.
//
// A computed row that is also stored gets the stored row's system columns, so a write does not change those of the rows
// that it leaves alone. Any other row appears as inserted by this transaction, with a ctid after those of the stored
// rows.
#pragma once

#include "read/definition.hpp"
#include "rows/image.hpp"

namespace ivm::read {

using RowConsumer = pg::Callback<void(rows::Row)>;

// Passes the rows from `produce` to `consume`, each with one more column: its version, which packs the system columns.
// A row that fails the filter may get a wrong version, and with a filter only a stored row's ctid is meaningful. It
// sorts within work_mem.
void add_versions(const catalog::View& view, const rows::Shape& shape, const Filter& filter, Snapshot snapshot,
                  pg::Callback<void(RowConsumer)> produce, RowConsumer consume);

// These two raise server errors, so call them from the executor or inside pg::call.
TupleDesc with_version_column(TupleDesc columns);
// Stores a row that has a version column in a slot for heap tuples, and extracts all its columns, as in a virtual slot.
void store_with_system_columns(TupleTableSlot* slot, TupleTableSlot* versioned);

}  // namespace ivm::read
