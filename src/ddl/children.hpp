// Handles commands that attach, detach or drop a partition or an inheritance child. The child's rows enter or leave the
// views over its ancestors as ordinary captured changes.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// Raises an error if a view reads the table or ordinary materialized view, and it now has a kind of storage that views
// do not support, as after SET UNLOGGED.
void admit_child(Oid table);

void before_children_change(Command& command);
void after_children_change(Command& command);
// Called instead of the end stage for a command that has committed on its way, as DETACH CONCURRENTLY does.
void after_concurrent_command(Node* statement);

}  // namespace ivm::ddl
