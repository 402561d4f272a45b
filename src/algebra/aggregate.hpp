// One aggregate of a Reduce.
#pragma once

#include "algebra/expr.hpp"

namespace ivm::algebra {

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
    kMin,       // has no inverse: looked up again when the extreme leaves
    kMax,       // likewise
    kHolistic,  // anything else: evaluated again for each changed group
  };
  Kind kind = Kind::kCount;
  Cols args;
  Expr call;   // the same in SQL; direct arguments read the node's own key columns
  Expr empty;  // its value over no rows; absent if that is NULL
};

}  // namespace ivm::algebra
