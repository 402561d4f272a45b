// The views that a change to a function or a dictionary reaches, beyond what pg_depend records directly.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// The server records no dependencies for a body that is a string, so such a body counts as calling every function
// that it could find and that it names, or may reach through an operator, a cast or dynamic SQL.
std::set<Oid> views_calling(const std::set<Oid>& functions);
// Those of them that depend on what a function is called.
std::set<Oid> views_naming(const std::set<Oid>& functions);
// A session that has run a body keeps the overloads that it chose then. This makes every session choose again.
void resolve_calls_afresh();
std::set<Oid> views_using_dictionary(Oid dictionary);

}  // namespace ivm::catalog
