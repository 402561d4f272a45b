// What depends on the columns whose types are about to change. The server refuses the change while any view does, so
// the dependencies of incremental views are lifted until their queries are stored again.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

using ColumnNumbers = std::set<AttrNumber>;

// The incremental views whose queries, or inlined functions, name one of the columns, or rely on a
// constraint that includes one.
std::set<Oid> views_naming_columns(Oid relation, const ColumnNumbers& columns);
// The tables at the other end of the columns' foreign keys, which the server locks in order to create those again.
std::set<Oid> tables_linked_to_columns(Oid table, const ColumnNumbers& columns);

// Raises an error that names the obstacle, if something that ivm cannot redefine depends on one of the columns. What
// has nothing to do with incremental views is left to the server.
void refuse_other_dependants(Oid relation, const ColumnNumbers& columns);
// Raises an error if the view would come to use one of these functions or types, and neither the current user nor that
// object's owner can act as the view's owner: see catalog/foreign_code.hpp.
void refuse_foreign_code(Oid view, Oid catalog, const std::set<Oid>& objects);
// Makes those incremental views depend on the relation as a whole instead, and no longer on its constraints over the
// columns, as a view that groups by a primary key does.
void lift_dependencies(Oid relation, const ColumnNumbers& columns);

}  // namespace ivm::ddl
