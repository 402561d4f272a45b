// Rebuilds a view when a command changes its result without changing its query or the rows of its tables. Examples are
// replacing a function or a plain view that it uses, and renaming an enum label that it prints.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

void before_redefinition(Command& command);
// Called for each object that the command creates, alters or drops, other than relations and their triggers.
void observe_definition(Command& command, ObjectAccessType access, Oid catalog, Oid object);
// Called when a command in an extension's script ends. It passes the changed functions on to the command that runs the
// script. A search for callers reads every function's body, so that command searches once for all of them.
void pass_functions_to(Command& outer, Command& command);
// Finds the views that the command has affected, and rebuilds them now or at commit.
void rebuild_redefined(Command& command);

}  // namespace ivm::ddl
