// Splits a join's condition into disjoint branches, in each of which an index can find the rows.
//
//     a.mail = b.mail OR a.phone = b.phone    a.mail = b.mail
//                                             a.phone = b.phone AND (a.mail = b.mail) IS NOT TRUE
//     a.code IS NOT DISTINCT FROM b.code      a.code = b.code
//                                             a.code IS NULL AND b.code IS NULL
//
// The join is the UNION ALL of its branches. Unlike a bitmap scan for the OR, that also lets a batch use hash joins.
#pragma once

#include "optimize/seeks.hpp"

namespace ivm::optimize {

// It applies together with the conditions that were not split.
struct JoinBranch {
  algebra::Exprs arms = {};        // the conditions that it takes from the split ones
  algebra::Exprs exclusions = {};  // and those that keep the pairs of earlier branches out
  // Those of `arms` that read one input, and stand in for a key. Unless a changed row passes them, the other inputs
  // must not be read.
  algebra::Exprs gates = {};
  // It has the pairs in which both operands of an equality are NULL. The indexes for that equality serve it too.
  bool of_nulls = false;
  std::vector<JoinClass> classes = {};
  Seeks seeks = {};
};

// How the rows of a join find each other, if not by its equalities alone.
struct JoinSearch {
  std::set<std::string> split;  // the SQL of the conditions that the branches replace
  std::vector<JoinBranch> branches;

  // Whether the condition is one by which rows are found, so that it cannot wait until after the join.
  bool finds_rows_by(const algebra::Expr& conjunct) const;
  // Whether a row of `source`, which may have many, finds rows of `target` by limits on both sides.
  bool has_intervals(const algebra::Rel& join, size_t source, size_t target) const;
};

// Returns null if the node is no join, or has nothing but its equalities to go by.
std::shared_ptr<const JoinSearch> search_of(const algebra::Rel& rel);

// The operands over an input that the branch's gates want to be NULL.
algebra::Exprs null_keys(const algebra::Rel& join, const JoinBranch& branch, size_t input);

}  // namespace ivm::optimize
