// What the frontend has found out about a holistic aggregate that spares maintenance from reading its whole group.
//
// A shortcut changes nothing in the aggregate's meaning, so rewrites pass it along unread. optimize/aggregates.hpp acts
// on it once subqueries have become joins. Its columns are among those that the aggregate's call reads.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::algebra {

// percentile_cont or percentile_disc, with constant fractions.
struct Percentiles {
  Col value = 0;
  bool continuous = false, descending = false;
  std::vector<std::optional<double>> fractions = {};
  // If the fractions are an array, its shape, which is that of the result too.
  bool is_array = false;
  std::vector<int> dimensions = {}, lower_bounds = {};
  std::string at_least = {}, at_most = {};  // the operators >= and <= of the value's type
};

// mode(). Of the most frequent values it is the first in this order.
struct MostFrequent {
  SortKey value;
};

// An aggregate with DISTINCT, whose value is the same over one row for each value of `reads`.
struct DistinctValues {
  Cols reads;  // its arguments, and then its filter
  // Over such rows it may have an accumulator, as count has. That takes the first of `reads`.
  Aggregate::Kind kind = Aggregate::Kind::kHolistic;
};

// An aggregate of which the query uses only what the first rows contribute, as in (array_agg(x ORDER BY y))[1].
struct FirstRows {
  Order order = {};
  int count = 1;
  Col required = 0;  // only the rows in which this is not NULL count
  Expr of_one = {};  // the aggregate's value for one row, if that can be written without it
};

// A user's aggregate whose transition state can be stored, so that a new row costs one call of its transition function.
struct Fold {
  // How a row is taken out of the state.
  enum class Removal {
    kReread,   // the group is read again
    kInverse,  // by the inverse function of its moving-aggregate mode, whose other functions are then used too
    kCombine,  // the states of the group's parts are stored, and are combined again
  };
  // A part has up to 2^kBitsPerLevel smaller parts. Which of them holds a row depends on the hash of its arguments.
  static constexpr int kBitsPerLevel = 5, kLevels = 3;

  Removal removal = Removal::kReread;
  Cols args = {};
  std::string call = {};  // the server's Aggref, as nodeToString writes it
};

struct Shortcut {
  std::variant<Percentiles, MostFrequent, DistinctValues, FirstRows, Fold> form;
};

// The aggregate's shortcut, if it has one of this kind.
template <class T>
const T* shortcut_of(const Aggregate& aggregate) {
  return aggregate.shortcut ? std::get_if<T>(&aggregate.shortcut->form) : nullptr;
}

}  // namespace ivm::algebra
