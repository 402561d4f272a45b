// The rows that cross a moving threshold: see optimize/thresholds.hpp.
#pragma once

#include "plan/plan.hpp"

namespace ivm::render {

// A FROM item with the rows of `item` for which one of the threshold's comparisons has changed its result. `item` has
// the columns `cols`, and then a weight if `weight` names one. `filters` are conditions that the rows must also meet,
// and include the equalities of a keyed threshold.
algebra::Expr crossing_rows(const plan::Step& step, size_t threshold, const algebra::Expr& item,
                            const algebra::Cols& cols, const std::string& weight, const algebra::Exprs& filters);

}  // namespace ivm::render
