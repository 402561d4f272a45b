// Removes from a table the rows that have a negative weight in a groups: the groups that share a locator.
#pragma once

#include "rows/group_index.hpp"
#include "store/storage.hpp"

namespace ivm::store {

class Removal {
 public:
  // `observe` receives each row that is removed in place of one of the groups's, which is no longer wanted.
  Removal(Storage& storage, const rows::Grouping& grouping, rows::Consumer observe)
      : storage_(storage), shape_(storage.shape()), grouping_(grouping), observe_(observe) {}

  // Moves the weights towards zero as it writes, positive ones too, because it updates a row where it can. `wanted` has
  // the weights as they were, and loses those that are settled in another way. Returns false if a row is not there.
  bool perform(std::span<rows::Group> groups, std::span<int64> wanted);

 private:
  bool may_replace(rows::Row old, rows::Row row) const;
  void remove_identical(std::span<rows::Group> groups, rows::GroupIndex& index);
  void remove_same_text(std::span<rows::Group> groups, std::span<int64> wanted);
  // Calls `visit` for the stored rows that have the hash, while any is left to remove.
  void probe(int64 hash, pg::Callback<void(rows::Row, ItemPointer)> visit);

  Storage& storage_;
  const rows::Shape& shape_;
  const rows::Grouping& grouping_;
  rows::Consumer observe_;
  pg::Arena scratch_{TopTransactionContext};
  // Of the groups in hand.
  int64 left_ = 0;
  bool contended_ = false, updated_ = false;
};

}  // namespace ivm::store
