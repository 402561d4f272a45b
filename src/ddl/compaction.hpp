// Makes VACUUM FULL or CLUSTER of a view rewrite its backing tables too, as it does a TOAST table. The server has no
// hook at the end of those commands, but it commits after each relation that it rewrites, so the work is done then.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

// Called when the server has rewritten the view's own table.
void note_rewritten(Oid view);
// Called before a commit.
void compact_backing_tables();
// Called when the transaction ends.
void forget_rewritten();

}  // namespace ivm::ddl
