// Computes the hash under which a locator indexes a row. The result must equal that of the index's own expression, and
// is part of the stored format.
#pragma once

#include "catalog/backing_tables.hpp"
#include "rows/rows.hpp"

namespace ivm::store {

// Converts an anonymous record to ivm.box, the type in which a backing table holds it.
Datum boxed(const rows::Shape& shape, size_t column, rows::Value value);

// The locator's hash for a row. It does not apply to a table that stores the hash in a column, as that of groups does.
int64 locator_hash(const catalog::Store& store, const rows::Shape& shape, rows::Row row);

// The result of ivm.whole_row_hash. `codec` returns null for a column that holds a box.
int64 whole_row_hash(rows::Row row, size_t width, pg::Callback<const rows::Codec*(size_t)> codec);

}  // namespace ivm::store
