// The union of finished deltas, in one pass over them.
#pragma once

#include "changeset/atoms.hpp"

namespace ivm::changeset {

// With `smash`, a delta's atoms of a tuple replace those of the deltas before it.
Datum combine(std::span<const std::string_view> deltas, bool smash);

}  // namespace ivm::changeset
