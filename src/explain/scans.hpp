// Finds the scans that writes cause even with all the indexes that ivm advises.
#pragma once

#include "explain/missing_indexes.hpp"
#include "explain/names.hpp"
#include "explain/warnings.hpp"

namespace ivm::explain {

// They have the kind "scan".
std::vector<Warning> scan_warnings(const plan::Plan& plan, const Names& names, TableIndexes indexes,
                                   const std::vector<MissingIndex>& missing);

}  // namespace ivm::explain
