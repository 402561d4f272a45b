// The rows that a transaction's reads have computed for the groups of one Reduce. A later read starts from those in
// place of the stored rows, and so needs only the changes since.
#pragma once

#include "rows/rows.hpp"

namespace ivm::operators {

class PendingGroups {
 public:
  // Rows have the backing table's columns, and `is_it` recognises the group among those with its hash.
  using Test = pg::Callback<bool(rows::Row)>;

  // Returns whether the group is known. If it is, `row` gets its values, in the current memory context.
  bool find(const rows::Shape& shape, int64 hash, Test is_it, rows::RowBuffer& row);
  // Forgets the row that find() has last given.
  void forget_found();
  void add(const rows::Shape& shape, int64 hash, rows::Row row);
  // False once the rows have outgrown the memory of a hash table. They are then of no use.
  bool is_whole() const { return bytes_ <= get_hash_memory_limit(); }

 private:
  static constexpr size_t kBytesPerEntry = 80;
  using Images = std::unordered_multimap<int64, std::string>;

  Images images_;
  Images::iterator found_;
  size_t bytes_ = 0;
};

}  // namespace ivm::operators
