// Traces a column of a plan back to a table, whose statistics then describe it.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// A column of a table. Both fields are zero if there is none.
struct Origin {
  uint32_t table = 0;
  int attribute = 0;
};

// The table's column of which a column of the plan is a copy. `column` is its name in generated SQL, such as c3.
Origin origin_of(const Plan& plan, const std::string& column);

}  // namespace ivm::plan
