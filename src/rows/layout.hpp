// Which columns of which relation a list of captured or logged rows holds.
#pragma once

#include "rows/rows.hpp"

namespace ivm::rows {

// A relation as a view scans it: with its partitions and inheritance children, or with ONLY.
struct Source {
  Oid relation;
  bool only;
  auto operator<=>(const Source&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The columns that are captured for a source: all that any view reads.
struct Layout {
  Source source;
  std::vector<int> attributes;
  ShapePtr shape;
  bool logged = false;  // a deferred view or a subscription reads it
  bool timed = false;   // a subscription or a view with a lag reads it, so a write must wake the worker
};
using LayoutPtr = std::shared_ptr<const Layout>;

}  // namespace ivm::rows
