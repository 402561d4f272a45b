// Derives a view's plan from its query.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Sets `plan`, `uses` and `layout`. The view must have its owner and its label.
void derive_plan(View& view);

}  // namespace ivm::catalog
