// Partitions and inheritance children that come and go. Their rows enter or leave the views above as ordinary changes.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// The views that read the table's rows, through it or an ancestor.
std::set<Oid> views_over(Oid table);
// Refuses a table whose storage no longer suits the views that read it through an ancestor.
void admit_child(Oid table);

void before_children_change(Command& command);
void after_children_change(Command& command);
// The end of a command that has committed on its way, as DETACH CONCURRENTLY does.
void after_concurrent_command(Node* statement);

}  // namespace ivm::ddl
