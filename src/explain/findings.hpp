// What ivm.assess says about the cost of maintaining a view.
#pragma once

#include "explain/warnings.hpp"

namespace ivm::explain {

// The warnings, and then the scans that no missing index accounts for, which have the kind "scan".
std::vector<Warning> cost_findings(const plan::Plan& plan, const TableIndexes& indexes);

}  // namespace ivm::explain
