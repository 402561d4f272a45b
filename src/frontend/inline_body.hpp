// Reads the body of a function in SQL or PL/pgSQL as the server would for one call of it.
#pragma once

#include "frontend/definition.hpp"

namespace ivm::frontend {

struct Body {
  Query* query = nullptr;      // rewritten and normalised, with a Param for each argument; null if it cannot be inlined
  std::string obstacle;        // why it cannot, as in "it returns void"; empty for PL/pgSQL that is no mere wrapper
  bool gives_fields = false;   // its columns are the fields of the result, and not the result as a whole
  std::string search_path;     // the one in effect while the function runs
  std::set<Object> objects;    // what the body names
  bool freezes_clock = false;  // it has a literal such as 'today', which the parser has replaced by its present value
};

// Whether the function is the user's, or an extension's, and is written in SQL or PL/pgSQL.
bool has_readable_body(Oid function);
// The same search_path with pg_temp at its end. Unless a path names pg_temp, the server searches it first.
std::string with_temporary_last(const std::string& path);
// Whether two values of search_path name the same schemas for the current user.
bool same_schemas(const std::string& one_path, const std::string& other_path);
// Whether the function may behave differently under another search_path.
bool follows_search_path(Oid function);

// `call` has all its arguments, in order. `fields` describes a composite result, if that is known. `settings` are those
// of the caller. A body that does not parse is refused.
Body read_body(FuncExpr* call, TupleDesc fields, const pg::Settings& settings);

// Casts the columns of `body.query` to the declared result. The server may put another query on top to do that.
void coerce_result(Body& body, Oid type, TupleDesc fields);
// Notes what a query of the body names, and returns it rewritten and normalised. It was analysed from `source`.
Query* prepare_body_query(Body& body, Query* query, const char* source);

}  // namespace ivm::frontend
