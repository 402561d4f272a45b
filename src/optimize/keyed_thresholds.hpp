// Finds the moving thresholds of a join that has a bound for each key.
//
//     SELECT id FROM sale JOIN (SELECT shop, avg(cents) FROM sale GROUP BY shop) s USING (shop) WHERE cents > avg
//
// A new sale moves its shop's average. As in optimize/thresholds.hpp, only the shop's sales between the old and the new
// average need to be read. That holds for a key whose one changed row differs in nothing else that the join reads.
#pragma once

#include "optimize/branches.hpp"
#include "optimize/thresholds.hpp"

namespace ivm::optimize {

// `search` is the join's, and may be null.
std::vector<Threshold> keyed_thresholds_of(const algebra::Rel& rel, const JoinSearch* search);

// What an index should hold for a test of a keyed threshold. In `quantity > avg` that is the integer column, and not
// its cast to numeric.
const algebra::Expr& indexed_subject(const Threshold::Test& test);
// The conditions on that column which follow from the test, or its opposite, with some bound.
algebra::Exprs implied_by(const Threshold::Test& test, const algebra::Expr& comparison);

}  // namespace ivm::optimize
