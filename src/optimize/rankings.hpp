// Turns a filter on a ranking function into a Limit beneath its window.
//
//     SELECT * FROM (SELECT *, rank() OVER (PARTITION BY league ORDER BY points DESC) AS place FROM result) r
//     WHERE place <= 3
//
// The window then sees only the first 3 rows of each league with their ties, and no other row is stored.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

algebra::RelPtr limit_rankings(const algebra::RelPtr& root, algebra::Builder& builder);

// Sets Limit::merges wherever it can.
algebra::RelPtr merge_limits(const algebra::RelPtr& root, const algebra::Builder& builder);

}  // namespace ivm::optimize
