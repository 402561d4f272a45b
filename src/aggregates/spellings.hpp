// Equal keys can print differently, as 1.0 and 1.00 do. A group must show a spelling that one of its rows has,
// so it counts its rows by spelling.
#pragma once

#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {

class Spellings {
 public:
  // `columns` are the keys' positions in the input, and `first` is the group's first row.
  Spellings(const rows::Shape& input, const std::vector<size_t>& columns, rows::Row first)
      : input_(input), columns_(columns), first_(first) {}

  void add(rows::Row row, int64 weight);
  size_t bytes() const { return sizeof *this + bytes_; }
  bool idle() const { return first_count_ == 0 && others_.empty(); }
  // `keys` starts with the stored keys, of which there were `rows`, and receives those to show from now on.
  void revise(Revision& group, int64 rows, rows::RowBuffer& keys) const;

 private:
  std::string image(const std::function<rows::Value(size_t)>& key) const;

  const rows::Shape& input_;
  const std::vector<size_t>& columns_;
  rows::Row first_;
  int64 first_count_ = 0;
  std::map<std::string, int64> others_;
  size_t bytes_ = 0;  // of those
};

}  // namespace ivm::aggregates
