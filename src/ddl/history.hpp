// Creates, fills and alters the history of a frozen view: see catalog/frozen.hpp. All of it runs as the view's owner.
#pragma once

#include "catalog/frozen.hpp"

namespace ivm::ddl {

// Creates a table without columns beside the view, which only its owner may read.
Oid create_history(Oid view);
// Gives the history a column for each that the view has and it lacks.
void complete_history(Oid view, catalog::Frozen& frozen);
// Copies the view's stored rows that are below the bound, and not below `earlier` if that is given.
void copy_to_history(Oid view, const catalog::Frozen& frozen, const Const* earlier);

// The bound in another type, which must not be a domain. Null if the context allows no such cast.
Const* cast_bound(const Const& bound, Oid type, CoercionContext context);

// Whether an ALTER TABLE only casts its columns, or has a USING that computes something else.
enum class Conversion { kCast, kComputed };
Conversion conversion_of(Node* statement);
// Gives the history's columns, and the bound, the types that the user's query has now.
enum class HistoryRows { kSame, kConverted };
HistoryRows retype_history(Oid view, catalog::Frozen& frozen, Conversion conversion);
[[noreturn]] void refuse_to_retype_history(Oid view);

}  // namespace ivm::ddl
