// The SQL that each step runs, for ivm.explain(view, verbose => true).
#pragma once

#include "explain/names.hpp"

namespace ivm::explain {

// The queries keep their generated names, so that they can be found in the output of auto_explain. It lists the query
// for a small change to one input, and not those for a batch or for changes to several inputs at once.
Strings list_queries(const plan::Plan& plan, const Names& names, std::map<int, std::string> backing_tables);

}  // namespace ivm::explain
