// Reads the definition of an aggregate from the catalogs.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

// The fixed part of its row in pg_aggregate.
FormData_pg_aggregate aggregate_row(Oid aggregate);
// The text of its initial state, from the column for the plain or the moving-aggregate mode. Null if that is NULL.
const char* initial_state(Oid aggregate, AttrNumber column);
// The type that a declared type of its state, which may be polymorphic, has in a call of it.
Oid state_type(const Aggref& aggregate, Oid declared);

}  // namespace ivm::pg
