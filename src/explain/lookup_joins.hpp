// The words for a lookup join (algebra::Pick).
#pragma once

#include "algebra/rel.hpp"

namespace ivm::explain {

// `semi join`
std::string lookup_kind(const algebra::Rel& join);
std::string lookup_strategy(const algebra::Rel& join);

}  // namespace ivm::explain
