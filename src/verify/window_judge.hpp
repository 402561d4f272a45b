// Decides whether some order of a partition's tied rows gives the stored values of one window function.
#pragma once

#include "verify/calls.hpp"
#include "verify/ties.hpp"
#include "verify/tolerance.hpp"

namespace ivm::verify {

// A partition's input rows beside its stored rows.
//
// The backing table has only the columns that later steps read, so several input rows may look alike in it. Call them
// twins. Row i of the input is stored as row i, or else as one of its twins.
struct Partition {
  struct Twins {
    size_t begin, end;
    bool identical;  // in the input too, so it does not matter which is which
  };

  std::vector<rows::Row> input, stored;
  std::vector<Twins> twins;  // they cover all rows, most of them alone

  // Whether the stored rows have these values of the input's rows in a column, with twins in any order.
  bool has_values(size_t column, std::vector<rows::Value> values, const Tolerance& tolerance) const;
};

class WindowJudge {
 public:
  WindowJudge(const Evaluator& evaluator, const algebra::Rel& rel, const WindowCall& call);

  bool accepts(const Partition& partition, const Ties& ties);

 private:
  // By row. No value where it is not known which stored row is this one's.
  using StoredValues = std::vector<std::optional<rows::Value>>;

  bool gives_stored(const Partition& partition, const Sequence& sequence);
  Sequence by_stored_number(const Partition& partition, const Ties& ties) const;
  bool are_values_of_sources(std::span<const rows::Row> input, const StoredValues& stored, const Ties& ties);
  bool fit_their_frames(std::span<const rows::Row> input, const StoredValues& stored, const Ties& ties);
  bool resembles(rows::Value value, rows::Value forward, rows::Value backward) const;

  const WindowCall& call_;
  const algebra::Cols& input_cols_;
  rows::Column type_;
  Tolerance tolerance_;
  Trial values_;   // the function's value at each position
  Trial sources_;  // the first and the last position that it is computed from
};

}  // namespace ivm::verify
