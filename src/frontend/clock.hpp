// Takes the clock out of a query tree: see algebra/clock.hpp.
//
// Each largest subexpression that depends on the clock alone becomes a parameter, so `at > now() - interval '1 day'`
// becomes `at > $1`. The subexpression itself is rewritten to read the time from two more parameters, so that it can be
// evaluated for any moment.
#pragma once

#include <vector>

#include "algebra/clock.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

// The parameters that stand for now() and statement_timestamp(). Clock values are numbered from 1.
inline constexpr int kTransactionStart = -1, kStatementStart = -2;

struct LiftedValue {
  Node* original;
  Node* expression;  // over the two parameters
  algebra::Pace pace;
};

// Returns the query without its clock. The value of parameter n is appended to `values` as number n - 1.
Query* lift_clock(Query* query, std::vector<LiftedValue>& values);

// clock_reads.cpp

// A text constant in lower case and without surrounding space. Empty for any other node.
std::string word_in(Node* node);
// If the node itself reads the clock, as now() or CURRENT_DATE does, returns an expression that computes the same from
// the two parameters. Otherwise returns null.
Node* from_moment(Node* node);
// Whether the expression reads the clock, and nothing else that can change: no column, subquery or volatile function.
bool reads_only_clock(Node* node);
// How often such an expression changes.
algebra::Pace pace_of(Node* node);

// clock_comparisons.cpp

// Rewrites a comparison so that the clock is alone on one side: `now() - at < '1 day'` becomes `at > now() - '24:00'`.
// Returns null if the node is no such comparison, or no exact rewrite is known. `is_fixed` tells which subexpressions
// must be kept whole.
Node* with_clock_on_one_side(Node* node, const std::function<bool(Node*)>& is_fixed);

}  // namespace ivm::frontend
