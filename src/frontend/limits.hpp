// Refuses a definition that is too large, before the work that would grow with it.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

void check_subquery_count(size_t count);

// The server's rewriter copies a plain view for each reference to it, and cannot be cancelled. This counts the copies
// without making them.
void check_plain_views(Query* query);

// Sets algebra::checkpoint_hook, so that a query cancel or a nearly full stack interrupts lowering and planning.
void install_checkpoint();

}  // namespace ivm::frontend
