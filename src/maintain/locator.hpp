// What the locator of a table of rows holds, computed as its expression computes it. This is a stored format.
#pragma once

#include "catalog/parts.hpp"
#include "pg/rows.hpp"

namespace ivm::maintain {

// An anonymous record as a backing table holds it: a value of type ivm.box.
Datum boxed(const pg::Shape& shape, size_t column, pg::Value value);

// Not for a table that has the hash as a column.
int64 locator_hash(const catalog::Store& store, const pg::Shape& shape, pg::Row row);

// The result of ivm.whole_row_hash. `codec` returns null for a column that holds a box.
int64 whole_row_hash(pg::Row row, size_t width, pg::Callback<const pg::Codec*(size_t)> codec);

}  // namespace ivm::maintain
