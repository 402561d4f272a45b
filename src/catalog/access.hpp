// The checks with which a SQL function that is given a view begins.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

void check_incremental(Oid oid);
// Refuses a function that writes in a read-only transaction, and so on a standby, or in a parallel query.
void check_may_write(const char* function);
// Checks that the relation is an incremental view, and that the user may read it.
catalog::ViewPtr readable_view(Oid oid, bool must_be_populated);

}  // namespace ivm::catalog
