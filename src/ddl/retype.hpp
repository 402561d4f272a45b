// Lets ALTER TABLE ... ALTER COLUMN ... TYPE change a column that incremental views read.
//
// Before the server runs the command, the queries of those views are saved as text, and their dependencies on the
// columns are lifted. Afterwards each text is analysed again, the views beneath first. If the types of a view's own
// columns change, the same happens to the views above it. A view keeps its rows if they and its stores are what a
// rebuild would make. Any other is emptied, together with those above it, and is unpopulated until rebuild_retyped, so
// that nothing maintains it from captured rows of the old types.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

void before_retype(Command& command);
// Gives the views their new queries and types. Until then they must not be loaded.
void redefine_retyped(Command& command);
// Fills the views that redefine_retyped has emptied. This may maintain other views, so call it when all that the
// command has outdated are marked.
void rebuild_retyped(const Command& command);

}  // namespace ivm::ddl
