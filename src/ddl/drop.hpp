// Commands that drop views, by name or by cascade.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

// The incremental views that a statement is about to drop. It leaves out objects that the user may not drop, or
// raises the error that the server would.
std::set<Oid> views_dropped_by(Node* statement);

}  // namespace ivm::ddl
