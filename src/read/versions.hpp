// System columns for the rows that a read computes.
//
// A row that is also stored has those of the stored row, so a write changes nothing about the rows that it leaves
// alone. Any other row is this transaction's, and has a ctid past those of the stored rows.
#pragma once

#include "read/definition.hpp"
#include "read/image.hpp"

namespace ivm::read {

// Passes on the rows that `produce` gives it, each with its version as one more column. Rows that fail the filter may
// get a wrong version, and with a filter only a stored row's ctid is meaningful. It sorts within work_mem.
void add_versions(const catalog::View& view, const rows::Shape& shape, const Filter& filter, Snapshot snapshot,
                  pg::Callback<void(RowConsumer)> produce, RowConsumer consume);

// Call these two from the server's side.
TupleDesc with_version_column(TupleDesc columns);
// Stores such a row in a slot for heap tuples, with all its columns extracted as in a virtual one.
void store_with_system_columns(TupleTableSlot* slot, TupleTableSlot* versioned);

}  // namespace ivm::read
