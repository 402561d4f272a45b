// What about a query could make its stored rows differ from the rows that it gives later, on the same data.
#pragma once

#include "frontend/definition.hpp"

namespace ivm::frontend {

// Sets `server_traits` and `foreign_bytes` from the query, in which plain views are expanded.
void note_traits(Node* query, Uses& uses);

}  // namespace ivm::frontend
