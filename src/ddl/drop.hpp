// Predicts which views a command will drop, by name or by cascade, so that their writers can be locked out before the
// server takes its own locks.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

// The incremental views that a statement is about to drop. If the user may not drop an object, this either ignores it
// or raises the error that the server would.
std::set<Oid> views_dropped_by(Node* statement);

}  // namespace ivm::ddl
