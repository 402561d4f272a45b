// ivm.freeze: copies a view's rows below a bound to its history, and gives it the definition of catalog/frozen.hpp.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

// `before` may have any type that can be assigned to the column, or be a text.
void freeze(Oid view, const std::string& column, const Const& before);

// Called before a command. If that gives a frozen view another owner or schema, this does the same for its history.
void move_history_with_view(Node* statement);

}  // namespace ivm::ddl
