// VACUUM FULL or CLUSTER of a view also rewrites its backing tables, as it does a TOAST table. The server gives no
// hook at the end of those commands, but each relation's rewrite is followed by a commit.
#pragma once

#include "pg/error.hpp"

namespace ivm::ddl {

void note_rewritten(Oid view);
// Called before a commit.
void compact_backing_tables();
// Called when the transaction ends.
void forget_rewritten();

}  // namespace ivm::ddl
