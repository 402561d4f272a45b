// Turns a view's query into text and back, so that it can be analysed again after the types beneath it have changed.
//
// Both steps run as the view's owner, under the search_path of its creation. The operators of an extension's type, such
// as citext, are then found as they would be by a new CREATE.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// A query of the view as its author wrote it, as far as the server remembers that. Unlike pg_get_viewdef, this leaves
// out the casts that the parser added, and the types that it gave to strings which stand beside a column. Call it
// before anything that the query reads has changed.
std::string query_text_of(Oid view, const Query* stored);
// Analyses a result of query_text_of under today's catalogs.
Query* analyze_query_text(Oid view, const std::string& text);

// The functions and operators that a query calls, leaving out casts.
std::multiset<Oid> calls_in(const Query* query);

}  // namespace ivm::catalog
