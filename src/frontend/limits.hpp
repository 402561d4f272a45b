// Refuses a definition that is too large, before the work that would grow with it.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

void check_subquery_count(size_t count);

// The server's rewriter copies a plain view for each reference to it, and cannot be cancelled. This counts the copies
// without making them.
void check_plain_views(Query* query);

// From now on a cancel, or a stack that is nearly full, stops the layers that know nothing of the server.
void install_checkpoint();

}  // namespace ivm::frontend
