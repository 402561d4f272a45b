// ivm.apply, which writes the changes of a delta to its tables.
#pragma once

#include "pg/error.hpp"

namespace ivm::changeset {

// Returns the number of rows that it deleted, updated or inserted.
int64 apply(Datum delta);

}  // namespace ivm::changeset
