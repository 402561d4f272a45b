// The stored state of a user's aggregate, for a group or for a part of one.
#pragma once

#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {

struct FoldState {
  static FoldState decode(rows::Value stored);
  rows::Value encode() const;

  // The Folder's image of the transition state. It has no value while that must be computed anew, which
  // operators/refolds.cpp does.
  std::optional<std::string> image;
  // With an inverse function: how many rows there are for each combination of the scales of the numeric arguments.
  std::map<std::string, int64> scales;
};

}  // namespace ivm::aggregates
