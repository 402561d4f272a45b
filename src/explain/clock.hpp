// What the passing of time costs a view, in words.
#pragma once

#include "explain/names.hpp"
#include "explain/warnings.hpp"

namespace ivm::explain {

// A warning for each step in which a change of a clock value costs more than the rows that cross it.
std::vector<Warning> clock_warnings(const plan::Plan& plan, const Names& names, bool deferred);

// How a read of an immediate view makes up for the time since the last tick.
std::string cost_of_reads(const plan::Plan& plan);

}  // namespace ivm::explain
