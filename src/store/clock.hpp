// The backing table of a view's Clock. Its one row has the clock values under which the view's other stores were
// computed, and then the moment that those values come from.
#pragma once

#include "catalog/view.hpp"
#include "rows/rows.hpp"

namespace ivm::store {

struct StoredClock {
  rows::Row row;  // in the current memory context
  ItemPointerData tid;
};

// The row that the active snapshot sees.
StoredClock read_clock(const catalog::View& view);

}  // namespace ivm::store
