// What depends on the columns whose types are about to change. The server refuses the change while any view does, so
// the dependencies of incremental views are lifted until their queries are stored again.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

using ColumnNumbers = std::set<AttrNumber>;

// The incremental views whose queries, or inlined functions, name one of the columns.
std::set<Oid> views_naming_columns(Oid relation, const ColumnNumbers& columns);
// The tables at the other end of the columns' foreign keys, which the server locks in order to create those again.
std::set<Oid> tables_linked_to_columns(Oid table, const ColumnNumbers& columns);

// Raises an error that names the obstacle, if something that ivm cannot redefine depends on one of the columns. What
// has nothing to do with incremental views is left to the server.
void refuse_other_dependants(Oid relation, const ColumnNumbers& columns);
// Makes those incremental views depend on the relation as a whole instead, and no longer on its constraints over the
// columns, as a view that groups by a primary key does.
void lift_dependencies(Oid relation, const ColumnNumbers& columns);

}  // namespace ivm::ddl
