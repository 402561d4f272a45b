// Keeps a change of type from making one role run another's code. A view's owner has chosen the functions that its
// query calls, but not those that the query, or a mirror's cast, finds for a type which the table's owner picks later.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Describes the function or type, unless its owner can act as `role` anyway.
std::optional<std::string> foreign_to(Oid role, Oid catalog, Oid object);

}  // namespace ivm::catalog
