// Which writers wait for which when they commit, in words. It describes the plan's conflicts and the locks on groups.
#pragma once

#include "explain/names.hpp"

namespace ivm::explain {

// Whom a writer of the table waits for: `writers of "sale" with the same shop.id`, or `nobody`. `with_escrow`
// says whether the steps that could have an escrow use it.
std::string waits_of_writer(const plan::Plan& plan, const Names& names, uint32_t table, bool with_escrow);
// What the writer of a Reduce does if another has the group's row. `why_no_escrow` is as in ViewFacts.
std::string when_group_is_busy(const plan::Step& step, const Names& names, const std::string& why_no_escrow);

// The locks that one step takes, a line for each.
Strings locks_of_step(const plan::Step& step, const Names& names);

}  // namespace ivm::explain
