// Recognizes twins. A *twin* is the hidden deferred view in which an online build (online/build.hpp) computes the new
// contents of another view. It lies in the schema ivm, has a name like that of a backing table, and is dropped with
// its view.
//
// A build may also make twins of the views above its own. Each has the query of its view, but scans the twins beneath
// it in place of their views. Its rule depends on those twins, as on what a function names: see catalog/bodies.hpp.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

std::string twin_name(Oid view);
bool is_twin_name(std::string_view name);
bool is_twin(Oid relation);
// InvalidOid if the relation is no twin, or is one that pg_upgrade has carried over.
Oid view_of_twin(Oid relation);
// InvalidOid if the view has none.
Oid twin_of(Oid view);
std::vector<Oid> all_twins();
// For each view whose twin is scanned in its place, that twin.
std::map<Oid, Oid> twins_read_by(Oid twin);

// The session that builds a view online holds this lock throughout. A twin whose view's lock is free has been
// abandoned.
LOCKTAG build_lock(Oid view);

}  // namespace ivm::catalog
