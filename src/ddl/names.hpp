// Notices when a command changes what the names in an inlined function's body mean. A body that is a string is parsed
// each time a view is loaded, so a rename can break it, and a new table, column or function can take a name over.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// Called for each object or column that the command creates, alters or drops.
void observe_name(Command& command, Oid catalog, Oid object, int column);
// Adds to Command::redefined the views whose functions now name other objects, or no longer parse, or may parse again.
void find_rebound_names(Command& command);

}  // namespace ivm::ddl
