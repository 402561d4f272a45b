// Makes the clock an input of the operators that mention a clock value.
//
// Comparisons with the clock move into a Block of their own, directly above the rows that they compare:
//
//     SELECT ... FROM hit JOIN page ON ... WHERE hit.at > now() - interval '1 day'
//     SELECT ... FROM (SELECT hit.* FROM hit, clock WHERE hit.at > clock.value) hit JOIN page ON ...
//
// That Block has a moving threshold (optimize/thresholds.hpp), so time passing costs the rows that cross it. Any other
// use of a clock value becomes a plain join with the clock, whose every row changes when the value does.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Replaces a one-row subquery of clock values by those values, as in `WITH p AS (SELECT now() AS t)`. Its readers can
// then merge it, even if there are several. Call it before simplify().
algebra::RelPtr flatten_clock_rows(const algebra::RelPtr& root, const algebra::Builder& builder);

// Call it after decorrelate(). Afterwards only the body of a Recompute mentions clock values, by their positions in the
// Clock.
algebra::RelPtr attach_clock(const algebra::RelPtr& root, algebra::Builder& builder);

// Whether the node is the Clock under other column names, which is the form in which an operator reads it.
inline bool is_clock_alias(const algebra::Rel& rel) {
  return rel.as<algebra::Union>() && rel.inputs.size() == 1 && rel.inputs[0]->as<algebra::Clock>();
}

}  // namespace ivm::optimize
