// Hashes of what the catalogs say about a relation or a role, as far as a view's plan can depend on that. The server
// also invalidates a relation for ANALYZE, VACUUM and GRANT, and all roles for a change to any. A view is planned again
// only if a signature has changed.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Covers the relation's name, kind, owner and options, but not its statistics, files or privileges. It is 0 if the
// relation is gone.
uint64 signature_of_class(Oid relation);
// The same with its columns, constraints and rules.
uint64 signature_of_relation(Oid relation);
// Covers the role, the roles that it is a member of at any depth, and who owns the database.
uint64 signature_of_role(Oid role);

// The last two are cached. These are for the invalidation callbacks, and InvalidOid stands for all relations.
void forget_signature_of(Oid relation);
void forget_signatures_of_roles();

}  // namespace ivm::catalog
