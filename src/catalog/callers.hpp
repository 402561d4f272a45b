// Finds the views that a change to a function or a text search dictionary affects, including those for which pg_depend
// records no dependency.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// The views that may call one of the functions, directly or through other functions. The server records no dependencies
// for a function body that is a string. Such a body is therefore assumed to call each function that it can look up and
// that it names, or may reach through an operator, a cast or dynamic SQL.
std::set<Oid> views_calling(const std::set<Oid>& functions);
// Those of them that reach the function through a string body, and so are affected when it is renamed or moved.
std::set<Oid> views_naming(const std::set<Oid>& functions);
// Makes every session resolve function calls again. A session that has run a function body otherwise keeps the
// overloads that it chose then.
void resolve_calls_afresh();
std::set<Oid> views_using_dictionary(Oid dictionary);

// The body of a function in lower case, if it is a string.
std::string source_of(Oid function);
// Whether such a text has the name as a word, or has the symbol of an operator.
bool mentions(std::string_view source, const std::string& name);

}  // namespace ivm::catalog
