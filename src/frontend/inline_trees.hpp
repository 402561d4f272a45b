// Builds the expressions and queries that take the place of an inlined call. They may raise a server error, so call
// them through pg::call.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend::trees {

// The expressions of a query's output columns.
List* outputs(const Query* query);
// Whether the query is nothing but a select list that gives one row.
bool is_bare(const Query& query);
// SELECT values, with no FROM.
Query* select(const List* values);
// SELECT * FROM (query). The query must not refer to an outer one.
Query* select_from(Query* query);
// Replaces the select list of one of those queries.
void set_outputs(Query* query, const List* values);
// Adds the column `row_number() OVER ()` to one of those queries.
void add_ordinality(Query* query);
// Limits a query to its first row.
void keep_first_row(Query* query);

Node* subquery(SubLinkType kind, Query* query);
// The subquery that binds these arguments for `value`: see binds_arguments in frontend/inline.hpp.
Node* binding(const char* function, List* arguments, Node* value);
// A row of `type`. An anonymous record takes its field names from `names`, a list of String.
Node* row(Oid type, List* fields, List* names);
Node* field(Node* row, int number, Oid type, int32 typmod, Oid collation);
// The same value with another collation.
Node* collated(Node* value, Oid collation);
// The same value, with an implicit cast at its top made explicit. The server leaves an implicit cast out of the SQL
// that it prints for some nodes, such as another cast, so one that moves there would be lost.
Node* with_explicit_cast(Node* value);
// The same value, in a node that is not equal() to it.
Node* cast_to_own_type(Node* value);
// CASE WHEN condition THEN value END, or the value itself if there is no condition.
Node* only_if(Node* condition, Node* value);
// The condition that none of the values is NULL. It is null if there are no values.
Node* none_null(const List* values);
Node* unnest(Node* array);

}  // namespace ivm::frontend::trees
