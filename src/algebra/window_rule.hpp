// What maintenance knows about a window function: which rows its value depends on, and whether the value follows from
// that of the row before.
#pragma once

#include "algebra/expr.hpp"

namespace ivm::algebra {

// How far from a row a frame ends. It includes the rows at that distance.
struct Distance {
  enum class Unit { kRows, kGroups, kRange, kUnbounded };
  Unit unit = Unit::kUnbounded;
  int64_t count = 0;  // of rows, or of groups of peers

  // For a range: the sort key's in_range support function, and the offset as nodeToString writes a constant.
  uint32_t in_range = 0, collation = 0;
  std::string offset = {};
};
using Distances = std::vector<Distance>;

struct WindowRule {
  enum class Kind {
    kFromFrame,  // the server evaluates it over the rows that are within reach
    kRowNumber,
    kRank,
    kDenseRank,
    kFirstValue,  // of the partition
    kLastValue,   // likewise
    kRowCount,    // likewise
    kRunning,     // an aggregate from the start of the partition, whose value is all of its state
  };
  // A column, or if that is 0, a constant as nodeToString writes it.
  struct Argument {
    Col col = 0;
    std::string constant = {};
  };
  // How a running aggregate takes in one more row.
  struct Transition {
    uint32_t function = 0, collation = 0;
    uint32_t cast = 0;  // if set, the function that gives the argument the state's type
    std::optional<std::string> initial = {};
    Col filter = 0;
    Distance end = {};  // of the frame
    bool end_precedes = false;
  };

  Kind kind = Kind::kFromFrame;
  // A change affects the rows that have it within one of these distances. All kinds but kFromFrame also pass it on from
  // row to row.
  Distances behind = {{}}, ahead = {{}};
  std::vector<Argument> arguments = {};
  Transition transition = {};
  bool calls_user_code = false;  // it is not built in, and so may raise an error for a part of a frame
  int64_t cap = 0;               // if set, a rank stops counting there: see optimize/capped_ranks.hpp

  // The value that is stored for a call with its OVER clause.
  Expr capped(const Expr& call) const { return cap != 0 ? "LEAST(" + call + ", " + std::to_string(cap) + ")" : call; }
  bool is_ranking() const { return kind == Kind::kRowNumber || kind == Kind::kRank || kind == Kind::kDenseRank; }
  // Whether any new row makes it read to the start or to the end of the partition.
  bool is_unbounded() const {
    if (kind == Kind::kRowCount) return true;
    for (const Distances* distances : {&behind, &ahead}) {
      for (const Distance& distance : *distances) {
        if (distance.unit == Distance::Unit::kUnbounded) return true;
      }
    }
    return false;
  }
};

}  // namespace ivm::algebra
