// Chooses the form in which a group shows its key. Equal keys can have different images, as 1.0 and 1.00 do, and a
// group must show one that some row of it still has. So the group counts its rows by the image of their key.
#pragma once

#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {

class KeyImages {
 public:
  // `columns` are the keys' positions in the input, and `first` is the group's first row.
  KeyImages(const rows::Shape& input, const std::vector<size_t>& columns, rows::Row first)
      : input_(input), columns_(columns), first_(first) {}

  void add(rows::Row row, int64 weight);
  size_t bytes() const { return sizeof *this + bytes_; }
  bool idle() const { return first_count_ == 0 && others_.empty(); }
  // As in Additive.
  void save(std::string& out) const;
  void load(std::string_view& in);
  // Adds the change to the stored counts. `rows` is the number of rows that the group had before. `keys` holds the
  // stored key, which is replaced if no row has that image any more.
  void revise(Revision& group, int64 rows, rows::RowBuffer& keys) const;

 private:
  using Counts = std::map<std::string, int64>;

  // Adds a list of counts to `counts`, and returns their sum.
  static int64 read(std::string_view& in, Counts& counts);
  static void write(const Counts& counts, std::string& out);
  Counts changes() const;
  std::string image(const std::function<rows::Value(size_t)>& key) const;

  const rows::Shape& input_;
  const std::vector<size_t>& columns_;
  rows::Row first_;
  int64 first_count_ = 0;  // the change in the number of rows whose key has the image of first_'s
  Counts others_;          // the same for each other image
  size_t bytes_ = 0;       // the memory of others_
};

}  // namespace ivm::aggregates
