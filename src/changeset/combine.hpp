// Merges or smashes deltas in one pass, which is possible because their atoms are sorted.
#pragma once

#include "changeset/atoms.hpp"

namespace ivm::changeset {

enum class Combination {
  kMerge,  // the union of the atoms
  kSmash,  // the same, except that a delta's atoms of a tuple replace those of the deltas before it
};

Datum combine(std::span<const std::string_view> deltas, Combination how);

}  // namespace ivm::changeset
