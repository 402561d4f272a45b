// Detects that a type's hash function has changed. Backing tables store hashes that the types' own functions computed,
// and an update of an extension can give a type a hash function that it did not have.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Returns a line of the fingerprint for each type that the backing tables hash, unless both the type and its hash
// function are built in.
std::set<std::string> non_builtin_hash_functions(const View& view);

// Whether the first rows of each backing table have the hashes that they would get now. It skips a table that it cannot
// lock at once, because the holder of such a lock will make this session load the view again.
bool stored_hashes_match(const View& view);

}  // namespace ivm::catalog
