// Changes the types of a materialized view's columns, for which the server has no command. The view keeps its OID, and
// with it its indexes, grants, comments and statistics objects.
//
// Call these as the view's owner, under an AccessExclusiveLock, and then give the view a query with the new types.
#pragma once

#include "catalog/view.hpp"
#include "rows/rows.hpp"

namespace ivm::catalog {

// Types, by the number of their column.
using ColumnTypes = std::map<AttrNumber, rows::Column>;

rows::Column column_type(Oid relation, AttrNumber number);
// The result columns of the query whose types are not those of the view's columns.
ColumnTypes changed_columns(Oid view, const Query* query);
// Whether a value that fits both types has the same bytes and the same meaning in each.
bool has_same_values(const rows::Column& before, const rows::Column& after);

// For a view that is empty. The types may be any.
void replace_column_types(Oid view, const ColumnTypes& types);
// For a view whose values all fit the new types, with has_same_values. The rows are not rewritten, and if only typmods
// change, neither are the indexes.
void relabel_column_types(Oid view, const ColumnTypes& types);
// The same for each backing table of `before`, to the types in the plan of `after`. This also changes their queries.
void relabel_backing_tables(const View& before, const View& after);

}  // namespace ivm::catalog
