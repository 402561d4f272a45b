// Follows an open order from the steps that leave it open to the columns of the view.
#pragma once

#include "plan/plan.hpp"

namespace ivm::verify {

// For some steps, the columns that another order of their own tied rows might change.
using OpenColumns = std::map<const algebra::Rel*, algebra::ColSet>;

// The positions of the view's columns that no open order can reach: every right result has the same rows, once it is
// cut down to those columns. No value if even the number of rows may differ.
std::optional<std::vector<size_t>> fixed_columns(const plan::Plan& plan, const OpenColumns& open);

}  // namespace ivm::verify
