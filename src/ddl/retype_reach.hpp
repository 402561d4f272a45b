// Finds the columns and the views that an ALTER COLUMN ... TYPE reaches, and locks all that it will change.
#pragma once

#include "ddl/retype_dependencies.hpp"

namespace ivm::ddl {

using TableColumns = std::map<Oid, ColumnNumbers>;

// Returns the columns that the statement names, in its table and in the children of that.
TableColumns lock_for_retype(Node* statement);
// The views that name one of the columns, and those above them.
std::set<Oid> views_reached_from(const TableColumns& columns);
std::set<Oid> with_views_above(std::set<Oid> views);

}  // namespace ivm::ddl
