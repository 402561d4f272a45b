// Traces a column of a plan back to a table, whose statistics then describe it.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// The table's column whose values a column of the plan, given by its name in SQL, repeats. All zeros if there is none.
struct Origin {
  uint32_t table = 0;
  int attribute = 0;
};
Origin origin_of(const Plan& plan, const std::string& column);

}  // namespace ivm::plan
