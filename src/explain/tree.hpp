// A plan as a tree, with the view's rows on top and its tables at the leaves, as in EXPLAIN.
#pragma once

#include "explain/explain.hpp"
#include "explain/names.hpp"

namespace ivm::explain {

// Each step is printed once. A second reader refers to it by number, and so does one that is nested too deeply.
Strings plan_tree(const plan::Plan& plan, const Names& names, const ViewFacts& view);

}  // namespace ivm::explain
