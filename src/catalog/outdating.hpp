// TRUNCATE and ATTACH PARTITION show at once in every snapshot, while the view's rows change only for later ones. The
// commit therefore leaves a mark that sends older snapshots to the view's query.
//
// The mark is a new version of the view's label. Its row in pg_class would do, but GRANT and CREATE INDEX CONCURRENTLY
// count on nobody else writing that.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Marks an immediate view as outdated by this transaction. The caller holds the view's label lock.
void outdate(Oid view);
// Whether the stored rows of an immediate view are not for this snapshot: a transaction that it does not see has
// outdated them, or they are known to be damaged.
bool is_outdated_for(Oid view, Snapshot snapshot);

}  // namespace ivm::catalog
