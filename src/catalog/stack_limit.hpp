// The limit on how many incremental views may lie beneath one, each reading the next.
#pragma once

#include "algebra/expr.hpp"

namespace ivm::catalog {

inline constexpr int kMostViewsBeneath = 100;

// `alternative` continues the construct's name with another possible cause.
inline algebra::Unsupported stack_too_high(const std::string& alternative = "") {
  return {"a stack of more than " + std::to_string(kMostViewsBeneath) + " views" + alternative,
          "Make some of the incremental views beneath it plain views, which do not count. None of them may read this "
          "one."};
}

}  // namespace ivm::catalog
