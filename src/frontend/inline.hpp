// Replaces the calls of SQL-language functions by their bodies, so that the tables and the clock that those read are
// part of the query. Only this folder can read the resulting tree: the server could not plan it.
//
//     late(due)                       due < current_date - 7
//     rate_of(currency)               (SELECT factor FROM rate WHERE code = currency LIMIT 1)
//     FROM sales_of(shop.id)          FROM LATERAL (SELECT * FROM sale WHERE shop = shop.id)
//     SELECT tags_of(id)              SELECT unnest(ARRAY(SELECT name FROM tag WHERE post = id))
//
// The same goes for a PL/pgSQL function that only wraps a query: see inline_plpgsql.hpp.
//
// An IMMUTABLE or trusted function stays a call unless it reads a table or the clock. So does any function that cannot
// be inlined, and functions.cpp then judges it by its label.
#pragma once

#include "frontend/definition.hpp"

namespace ivm::frontend {

// Returns `query` itself if it has nothing to inline. It must be rewritten and normalised.
Query* inline_functions(Query* query, Inlining& inlining, Uses& uses);

// definition.cpp: the query as it is lowered, with its plain views and SQL functions expanded.
Query* expand(Query* query, Inlining& inlining);

// Adds to a refusal the inlined function that contains its construct, or why the refused function was not inlined.
algebra::Unsupported with_function_named(const algebra::Unsupported& refusal, const Inlining& inlining);

// The aggregates, window calls and grouping keys in an argument belong to the calling query, and cannot move into a
// subquery. Such a call becomes a scalar SubLink that binds its arguments: `testexpr` is the list of them, and
// `subselect` has the function's value as its only target, in which argument n is column n of range table entry 1.
inline bool binds_arguments(const SubLink& link) {
  return link.subLinkType == EXPR_SUBLINK && link.testexpr != nullptr;
}

// The `subLinkId` of a scalar subquery that cannot have a second row. The server uses that field only in UPDATE.
inline constexpr int kAtMostOneRow = 1;

// inline_fields.cpp: turns `SELECT (f(x)).* FROM t` into `SELECT f.* FROM t, f(x)`, if the call is `wanted` and both
// give the same rows. Their order may differ, so the query must be the view's outermost.
Query* with_fields_in_from(Query* query, const std::function<bool(FuncExpr*)>& wanted);

// inline_rows.cpp: whether aggregation, a LIMIT or unique constraints leave a function's body at most one row.
bool has_at_most_one_row(const Query& body);

}  // namespace ivm::frontend
