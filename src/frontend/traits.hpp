// Finds what could make a view's stored rows differ from those that its query gives later on the same data. A server
// trait is one such thing that pg_upgrade may change, such as the digits of power() or the stemmers of text search.
#pragma once

#include "frontend/definition.hpp"

namespace ivm::frontend {

// Sets `server_traits` and `foreign_bytes` from the query, in which plain views are expanded.
void note_traits(Node* query, Uses& uses);

}  // namespace ivm::frontend
