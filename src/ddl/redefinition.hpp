// Commands that change a view's result although neither its query nor its tables' rows change. They rebuild it.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

void before_redefinition(Command& command);
// For each object that the command creates, alters or drops, other than relations and their triggers.
void observe_definition(Command& command, ObjectAccessType access, Oid catalog, Oid object);
// For a command in an extension's script. A search for callers reads every function's body, so the command that runs
// the script makes one search for all of them.
void leave_functions_to(Command& outer, Command& command);
void rebuild_redefined(Command& command);

}  // namespace ivm::ddl
