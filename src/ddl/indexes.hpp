// Handles CREATE INDEX on a view or on a log table. Other commands pass through both functions.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

void before_index_command(Node* statement);
void after_index_command(Node* statement);

}  // namespace ivm::ddl
