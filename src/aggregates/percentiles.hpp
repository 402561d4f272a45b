// The state of an exact percentile: the number of values, and a cursor at each value that the result needs.
//
// A cursor knows how many values are below its own and how many equal it, and a change adjusts those two numbers. If
// the wanted rank then lies outside the equal ones, the cursor must walk along the counted values, which
// operators/cursor_walks.cpp does. It passes no more values than the change has rows.
#pragma once

#include "aggregates/accumulators.hpp"
#include "algebra/shortcut.hpp"

namespace ivm::aggregates {

struct Cursor {
  bool covers(int64 rank) const { return current && below <= rank && rank < below + equal; }

  rows::Value value;  // NULL until the cursor has been placed
  int64 below = 0, equal = 0;
  bool current = false;  // some row is known to have the value with this very image
};

// Its values are in the memory context that is current when they are read.
class Cursors {
 public:
  // `state` is NULL for a new group.
  Cursors(const AccumulatorSpec& spec, rows::Value state);

  // Adds copies of a value, or removes them.
  void add(Datum value, int64 copies);
  // Adds values to a group that has no cursor yet.
  void add_unseen(int64 count) { total_ += count; }
  bool overdrawn() const;

  // The rank, from 0 and in ascending order, at which each cursor should be.
  std::vector<int64> wanted_ranks() const;
  // Moves the cursors that can take the place of a neighbour. Returns whether all are then where they should be.
  bool settle();
  // The aggregate's value. The cursors must be settled.
  rows::Value result() const;
  rows::Value state() const;

  int64 total() const { return total_; }
  std::vector<Cursor>& all() { return cursors_; }

 private:
  Datum interpolate(Datum first, Datum second, double share) const;

  const AccumulatorSpec& spec_;
  const algebra::Percentiles& call_;
  const rows::Codec& codec_;
  int64 total_ = 0;
  std::vector<Cursor> cursors_;  // one for each fraction that is not NULL, or two if the percentile is continuous
};

}  // namespace ivm::aggregates
