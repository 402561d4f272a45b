// Edits one row of a system catalog, for changes that the server has no command for. The caller must have checked the
// user's rights, and must have locked the object.
#pragma once

#include "pg/callback.hpp"
#include "pg/error.hpp"

namespace ivm::pg {

// Stores the row that `edit` makes of a copy of one in a system cache. The next command sees it.
void edit_catalog_row(Oid catalog, int cache, std::pair<Datum, Datum> key,
                      Callback<HeapTuple(HeapTuple, TupleDesc)> edit);

// The same for the fixed-size fields of a relation's row in pg_class, and of a column's in pg_attribute.
void edit_class_row(Oid relation, Callback<void(FormData_pg_class&)> edit);
void edit_column(Oid relation, AttrNumber number, Callback<void(FormData_pg_attribute&)> edit);

}  // namespace ivm::pg
