// Finds the moving thresholds of a join: an input of one row whose values the other rows are only compared with.
//
//     SELECT id FROM story WHERE likes > (SELECT floor FROM setting)
//
// When the floor goes from 100 to 101, the join's delta pairs every story with the old floor and with the new one, and
// the two pairs cancel unless the story has exactly 101 likes. So only the rows between the two bounds need to be read,
// which is a range of an index on `likes`.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

struct Threshold {
  // One comparison, such as `likes > floor`, whose subject is `likes`.
  struct Test {
    algebra::Comparison comparison;
    bool subject_is_left;

    const algebra::Expr& subject() const { return subject_is_left ? comparison.left : comparison.right; }
    const algebra::Expr& bound() const { return subject_is_left ? comparison.right : comparison.left; }
    // The comparison with another bound, and its opposite.
    algebra::Expr holds_for(const algebra::Expr& other) const;
    algebra::Expr fails_for(const algebra::Expr& other) const;
  };

  size_t bounds_input, subjects_input;
  algebra::Exprs bounds_filters, subjects_filters;  // the join's conditions on each of the two alone
  std::vector<Test> tests;

  // A *keyed* threshold has bounds for each key: see optimize/keyed_thresholds.hpp.
  struct Key {
    algebra::Expr equality, subject;
    algebra::Col col;  // of the bounds' input
  };
  std::vector<Key> keys = {};
  algebra::Cols carried = {};  // the other columns of the bounds' input that the join reads outside the tests

  // Adds a test, unless it has the same one.
  void add(const Test& test);
  // What tells a move: the bounds, the keys and the carried columns of a row of the bounds' input.
  algebra::Exprs values(const algebra::Columns& columns) const;
  // The columns of the subjects' input that finding the crossing rows reads.
  algebra::ColSet subject_columns() const;
  // Whether computing the bounds may raise an error, which the query itself would not if it compared no row.
  bool may_raise() const;
};

// A table counts as an input of one row if no equality joins it, because nothing tells how many rows it has. The rule
// is right for any number: it applies to a change that replaces one row by another.
std::vector<Threshold> thresholds_of(const algebra::Rel& rel);

// Turns each subject that is an expression into a column of its input, so that a backing table can be indexed by it. An
// expression that the user can index on a table stays as it is.
algebra::RelPtr compute_subjects(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
