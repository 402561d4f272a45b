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

}  // namespace ivm::ddl
