// Finds and removes the stored rows that a change retracts. It works on one locator hash at a time: it is given the
// changed rows with that hash, as groups, and removes those that have a negative weight.
#pragma once

#include "rows/group_index.hpp"
#include "store/storage.hpp"

namespace ivm::store {

class Removal {
 public:
  // A stored row that merely prints like a retracted one may be removed in its place. `observe` receives each such row.
  Removal(Storage& storage, const rows::Grouping& grouping, rows::Consumer observe)
      : storage_(storage), shape_(storage.shape()), grouping_(grouping), observe_(observe) {}

  // Moves each group's weight towards zero as it writes. That includes positive weights, because it turns a removal and
  // an insertion into an update where it can. `wanted` starts as a copy of the weights, and is reduced by whatever was
  // matched by text and so not written as given. Returns false if a row to remove is missing.
  bool perform(std::span<rows::Group> groups, std::span<int64> wanted);

 private:
  bool may_replace(rows::Row old, rows::Row row) const;
  void remove_identical(std::span<rows::Group> groups, rows::GroupIndex& index);
  void remove_same_text(std::span<rows::Group> groups, std::span<int64> wanted);
  // Calls `visit` for each stored row that has the hash, until nothing is left to remove.
  void probe(int64 hash, pg::Callback<void(rows::Row, ItemPointer)> visit);

  Storage& storage_;
  const rows::Shape& shape_;
  const rows::Grouping& grouping_;
  rows::Consumer observe_;
  pg::Arena scratch_{TopTransactionContext};
  // The state of the current call to perform().
  int64 left_ = 0;  // rows still to remove
  bool contended_ = false, updated_ = false;
};

}  // namespace ivm::store
