// Moves part of an aggregation beneath a join, so that a change to the join's other side costs groups instead of rows:
//
//     SELECT region, sum(cents) FROM sale JOIN shop ON id = shop GROUP BY region
//     SELECT region, sum(part) FROM (SELECT shop, sum(cents) AS part FROM sale GROUP BY shop) s
//     JOIN shop ON id = shop GROUP BY region
//
// The rows that are aggregated first are the *facts*, and what they are joined to are the *dimensions*. The result is
// the same whatever the tables' keys. Whether it pays depends on the data, so the caller chooses the cuts.
//
// The facts may first pass a *gate*, a join to a dimension's distinct keys, which a rename leaves as they are. Facts
// that the dimension's filter rejects then take no space, and their writers do not wait for each other. But a row that
// starts or stops passing the filter costs its facts, so the caller chooses that too.
#pragma once

#include "optimize/cuts.hpp"

namespace ivm::optimize {

struct Split {
  algebra::RelPtr root;     // the rewritten definition
  algebra::RelPtr partial;  // the Reduce of the partial aggregates, before its unused columns were dropped
  // For each dimension whose changes get cheaper, the keys of `partial` by which it is joined.
  std::vector<algebra::Cols> join_keys;
};

// Whether a dimension with a filter does without a gate, given its number in the cut and its rows.
using SkipsGate = std::function<bool(int, const algebra::RelPtr&)>;

// No value if an aggregate cannot be computed in parts, or if the cut can gain nothing.
std::optional<Split> split_at(const algebra::RelPtr& root, const Cut& cut, const SkipsGate& skips_gate,
                              algebra::Builder& builder);

// Makes the cuts in turn, and ignores those that are not valid.
algebra::RelPtr add_partial_aggregates(algebra::RelPtr root, const ChosenCuts& cuts, algebra::Builder& builder);

}  // namespace ivm::optimize
