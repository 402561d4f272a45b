// A plan in words, for ivm.explain.
#pragma once

#include "render/queries.hpp"

namespace ivm::render {

// `parts` names the backing table of each stored step.
std::string explain(const plan::Plan& plan, const std::map<int, std::string>& parts, bool deferred = false);

// The strategies of its strata, a word for each.
std::string strategies(const plan::Plan& plan);

// The strata that have no key to scope a change by.
std::vector<std::string> whole_recomputes(const plan::Plan& plan);

}  // namespace ivm::render
