// Which tables a change makes a plan read.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// The tables that the delta queries may read when those in `changed` have changed.
std::set<uint32_t> tables_read(const plan::Plan& plan, const std::set<uint32_t>& changed);

}  // namespace ivm::plan
