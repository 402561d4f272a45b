// Makes the functions that a view inlines mean the same when the server calls them, as it does in a read that runs
// the view's query. Left to itself, the server would differ in two ways:
//
//   - A VOLATILE function takes a new snapshot, and sees the transaction's latest writes.
//   - Under a function's own search_path, a temporary table of the reader hides the table that the body means.
#pragma once

#include "catalog/view.hpp"
#include "pg/callback.hpp"

namespace ivm::read {

// Calls `work`, which runs the view's query under the active snapshot.
void with_functions_as_inlined(const catalog::View& view, pg::Callback<void()> work);

}  // namespace ivm::read
