// Backing tables hold hashes that the types' own functions have computed, and an extension's update can add one.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// A line for each type that the backing tables hash, unless both it and its hash functions are built in.
std::set<std::string> foreign_hash_functions(const View& view);

// Whether the first rows of each backing table have the hashes that they would get now. It never waits for a lock:
// whoever holds one that is in the way will have the view loaded again.
bool stored_hashes_hold(const View& view);

}  // namespace ivm::catalog
