// Once another extension manages a table, its writes may never reach this library. Only a reader can then notice.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

// Raises an error if that has happened to a table beneath the view. The answer is cached.
void refuse_if_taken_over(Oid view);

}  // namespace ivm::read
