// Creates and fills the history of a frozen view: see catalog/frozen.hpp. All of it runs as the view's owner.
#pragma once

#include "catalog/frozen.hpp"

namespace ivm::ddl {

// Creates a table without columns beside the view, which only its owner may read.
Oid create_history(Oid view);
// Gives the history a column for each that the view has and it lacks.
void complete_history(Oid view, catalog::Frozen& frozen);
// Copies the view's stored rows that are below the bound, and not below `earlier` if that is given.
void copy_to_history(Oid view, const catalog::Frozen& frozen, const Const* earlier);
// Whether the history has a trigger or a rule of the user's, so that its rows may differ from those that were copied.
bool may_alter_new_rows(Oid history);

// The bound in another type, which must not be a domain. Null if the context allows no such cast.
Const* cast_bound(const Const& bound, Oid type, CoercionContext context);

// Runs a statement under the active snapshot, in which a view is its stored rows. Returns the number of rows that it
// has written or returned.
uint64 run_on_stored_rows(const std::string& sql);

}  // namespace ivm::ddl
