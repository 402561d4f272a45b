// One aggregate of a Reduce.
#pragma once

#include "algebra/expr.hpp"

namespace ivm::algebra {

struct Shortcut;

// Aggregates skip rows with a NULL argument, which is also how FILTER is expressed.
struct Aggregate {
  enum class Kind {
    kCount,
    kExists,  // whether the count is above zero
    kIntegerSum,
    kNumericSum,
    kIntervalSum,
    kFloatSum,
    kComoment,  // sum of (x - mean x) * (y - mean y)
    kBitAnd,
    kBitOr,
    kBitXor,
    kSketch,  // of a value, and optionally an accuracy
    kSketchMerge,
    kSole,         // the value of the one row that has any
    kMin,          // has no inverse: looked up again when the extreme leaves
    kMax,          // likewise
    kPercentile,   // found among the counted values of its source
    kFold,         // a user's aggregate: see algebra::Fold
    kPartialFold,  // the transition state of one, for a part of a group
    kHolistic,     // anything else: evaluated again for each changed group
  };
  Kind kind = Kind::kCount;
  Cols args;
  Expr call;   // the same in SQL; direct arguments read the node's own key columns
  Expr empty;  // its value over no rows; absent if that is NULL

  Col filter = 0;  // of a holistic aggregate: it skips the rows in which this column is not true
  std::shared_ptr<const Shortcut> shortcut = {};  // see algebra/shortcut.hpp
  bool narrowed = false;                          // the node's input has only the rows that the shortcut needs
  // If not 0, a further input of the node, from which maintenance computes the aggregate. It summarises the first
  // input, and its first columns are the node's keys without the dependent ones. It has no part in the node's meaning.
  size_t source = 0;
};

}  // namespace ivm::algebra
