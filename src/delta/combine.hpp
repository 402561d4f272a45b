// The union of finished deltas, in one pass over them.
#pragma once

#include "delta/atoms.hpp"

namespace ivm::delta {

// With `smash`, a delta's atoms of a tuple replace those of the deltas before it.
Datum combine(std::span<const std::string_view> deltas, bool smash);

}  // namespace ivm::delta
