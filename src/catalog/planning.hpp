// Derives a view's plan from its query.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Sets `plan`, `uses` and `layout`. The view must have its owner and its label.
void derive_plan(View& view);
// The view's query with its plain views and SQL functions expanded. The server cannot plan it.
Query* expanded_query(const View& view);
// What the view's inlined functions name now. Unlike load_view, this looks at none of its stores.
std::set<frontend::Object> inlined_by(Oid view);

}  // namespace ivm::catalog
