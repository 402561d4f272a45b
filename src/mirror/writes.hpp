// Reads and writes a mirror's rows with ordinary SQL, as the current user, who owns the table.
#pragma once

#include "mirror/mapping.hpp"

namespace ivm::mirror {

// Appends each of the table's rows with the weight -1.
void subtract_table(const Mapping& mapping, rows::Rows& change);

// Applies a netted change, which has the mapping's shape. A row that keeps its primary key is updated. Raises kDiverged
// unless exactly the intended number of rows is written.
void write_change(const Mapping& mapping, const rows::Rows& change);

}  // namespace ivm::mirror
