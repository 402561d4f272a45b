// Statements about ivm's own relations that must succeed and do nothing: those of a job that refreshes every row of
// pg_matviews, and those of a restore that cannot or need not create a backing table.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// Makes the command harmless if it is one of them, and returns whether it was.
bool start_skipping(Command& command);
void finish_skipping(const Command& command);

}  // namespace ivm::ddl
