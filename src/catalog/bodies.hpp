// Records in pg_depend what the inlined functions of a view name. The server records nothing for a body that is a
// string, and a write finds a table's views through pg_depend.
//
// The rows are added to those of the view's rule, as if its query named the objects itself. So the server refuses to
// drop them or to change a column's type, and pg_dump puts them before the view. A view has the rows from when it is
// populated, and keeps them while it is suspended. No dump contains them.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Whether pg_depend has everything that the view's inlined functions name now.
bool bodies_are_recorded(const View& view);
// Replaces the recorded objects, except for twins (catalog/twins.hpp), and returns whether that has changed anything.
// The caller has locked the view.
bool record_bodies(Oid view, std::set<frontend::Object> objects);
// Records them for each view that is populated or suspended. It is for pg_upgrade, which runs no REFRESH.
void record_all_bodies();

// The next two read only the catalogs.

// The functions in SQL or PL/pgSQL that the view's query calls directly, and those that are recorded as inlined.
std::set<Oid> readable_functions_of(Oid view);
// Whether the query, or a plain view beneath it, calls such a function or one that has default arguments.
bool may_inline(Oid view);

}  // namespace ivm::catalog
