// What the locator of a table of rows holds, computed as its expression computes it. This is a stored format.
#pragma once

#include "catalog/backing_tables.hpp"
#include "rows/rows.hpp"

namespace ivm::store {

// An anonymous record as a backing table holds it: a value of type ivm.box.
Datum boxed(const rows::Shape& shape, size_t column, rows::Value value);

// Not for a table that has the hash as a column.
int64 locator_hash(const catalog::Store& store, const rows::Shape& shape, rows::Row row);

// The result of ivm.whole_row_hash. `codec` returns null for a column that holds a box.
int64 whole_row_hash(rows::Row row, size_t width, pg::Callback<const rows::Codec*(size_t)> codec);

}  // namespace ivm::store
