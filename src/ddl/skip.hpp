// Makes some statements on ivm's own relations succeed without doing anything. They come from a job that refreshes
// every row of pg_matviews, or from a restore that cannot or need not create a backing table.
#pragma once

#include "ddl/ddl.hpp"

namespace ivm::ddl {

// If the command is one of those, this redirects it to a decoy and returns true. finish_skipping must then be called
// when it ends.
bool start_skipping(Command& command);
void finish_skipping(const Command& command);

}  // namespace ivm::ddl
