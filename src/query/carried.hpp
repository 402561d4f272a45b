// Parse analysis of generated SQL that carries expressions of the view's own query. See algebra/carried.hpp.
#pragma once

#include "pg/error.hpp"

namespace ivm::query {

// Like pg::analyze, but puts the node from `carried` in the place of each marked expression.
Query* analyze_carrying(const std::string& sql, std::span<const std::string> carried, QueryEnvironment* environment,
                        std::span<const Oid> parameters = {});

}  // namespace ivm::query
