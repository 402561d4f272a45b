// Detects that another extension has taken over one of a view's tables. Writes to such a table may never reach this
// library, so only a reader can notice.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

// Raises an error if that has happened to a table beneath the view. The answer is cached.
void refuse_if_taken_over(Oid view);

}  // namespace ivm::read
