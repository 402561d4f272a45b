// Gives each value one representation, so that equal expressions compare equal. A reference to a column of a join or of
// a grouping is replaced by the expression that it stands for: in `a JOIN b USING (k)`, `k` becomes `a.k`.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

// Returns a copy. The query must not refer to an outer one.
Query* normalize(Query* query);

}  // namespace ivm::frontend
