// Decides from the tables' present rows where a view keeps partial aggregates: see optimize/partial_aggregates.hpp.
#pragma once

#include "catalog/view.hpp"

namespace ivm::maintain {

// The cuts for the view's label. The caller must have locked the view's tables.
optimize::ChosenCuts choose_partial_aggregates(const catalog::View& view);

}  // namespace ivm::maintain
