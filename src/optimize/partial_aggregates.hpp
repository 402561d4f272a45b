// Moves part of an aggregation beneath a join, so that a change to the join's other side costs groups instead of rows:
//
//     SELECT region, sum(cents) FROM sale JOIN shop ON id = shop GROUP BY region
//     SELECT region, sum(part) FROM (SELECT shop, sum(cents) AS part FROM sale GROUP BY shop) s
//     JOIN shop ON id = shop GROUP BY region
//
// The rows that are aggregated first are the *facts*, and what they are joined to are the *dimensions*. The result is
// the same whatever the tables' keys. Whether it pays depends on the data, so the caller chooses the cuts.
#pragma once

#include "optimize/cuts.hpp"

namespace ivm::optimize {

struct Split {
  algebra::RelPtr root;     // the rewritten definition
  algebra::RelPtr partial;  // the Reduce of the partial aggregates, before its unused columns were dropped
  // For each dimension whose changes get cheaper, the keys of `partial` by which it is joined.
  std::vector<algebra::Cols> join_keys;
};

// No value if an aggregate cannot be computed in parts, or if the cut can gain nothing.
std::optional<Split> split_at(const algebra::RelPtr& root, const Cut& cut, algebra::Builder& builder);

// Makes the cuts in turn. Each is a position in the cuts_of() the result so far, and is ignored if it is not valid.
algebra::RelPtr add_partial_aggregates(algebra::RelPtr root, const std::vector<int>& cuts, algebra::Builder& builder);

}  // namespace ivm::optimize
