// Computes an aggregate in two stages: a *part* for each subset of the rows, and the aggregate from the parts.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// The type of the part of a sum of floats. It holds pairs of factors, whose products add up to the exact sum.
inline constexpr uint32_t kFloatPartsType = 1022;  // double precision[]

bool has_parts(const algebra::Aggregate& aggregate);
// Whether a part can overflow, and so must not be computed for rows that the query leaves out.
bool part_may_overflow(const algebra::Aggregate& aggregate);
// The aggregate that computes a part from the column `argument`.
algebra::Aggregate part_of(const algebra::Aggregate& aggregate, const algebra::Expr& argument);
// The part for `times` rows that all have the argument `value`, if an expression can give it.
std::optional<algebra::Expr> part_of_copies(const algebra::Aggregate& aggregate, const algebra::Expr& value,
                                            const algebra::Expr& times);

// How the parts are put together: `aggregate` reads the column `argument`, which must hold `value`.
struct Whole {
  algebra::Expr value;
  algebra::Col argument;
  algebra::Aggregate aggregate;
  bool zero_if_null;
};
Whole whole_of(const algebra::Aggregate& aggregate, const algebra::Expr& part, algebra::Builder& builder);

}  // namespace ivm::optimize
