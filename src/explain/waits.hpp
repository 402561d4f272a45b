// Which writers wait for which when they commit, in words. It describes the plan's conflicts and the locks on groups.
#pragma once

#include "explain/names.hpp"

namespace ivm::explain {

// Whom a writer of the table waits for: `writers of "sale" with the same shop.id`, or `nobody`.
std::string waits_of_writer(const plan::Plan& plan, const Names& names, uint32_t table);

// The locks that one step takes, a line for each.
Strings locks_of_step(const plan::Step& step, const Names& names);

}  // namespace ivm::explain
