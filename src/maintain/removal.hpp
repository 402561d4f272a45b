// Removes from a table the rows that have a negative weight in a run: the groups that share a locator.
#pragma once

#include "maintain/group_index.hpp"
#include "maintain/storage.hpp"

namespace ivm::maintain {

class Removal {
 public:
  // `observe` receives each row that is removed in place of one of the run's, which is no longer wanted.
  Removal(Storage& storage, const Grouping& grouping, pg::Consumer observe)
      : storage_(storage), shape_(storage.shape()), grouping_(grouping), observe_(observe) {}

  // Moves the weights towards zero as it writes, positive ones too, because it updates a row where it can. `wanted` has
  // the weights as they were, and loses those that are settled in another way. Returns false if a row is not there.
  bool perform(std::span<Group> run, std::span<int64> wanted);

 private:
  bool may_replace(pg::Row old, pg::Row row) const;
  void remove_identical(std::span<Group> run, GroupIndex& index);
  void remove_alike(std::span<Group> run, std::span<int64> wanted);
  // Calls `visit` for the stored rows that have the hash, while any is left to remove.
  void probe(int64 hash, pg::Callback<void(pg::Row, ItemPointer)> visit);

  Storage& storage_;
  const pg::Shape& shape_;
  const Grouping& grouping_;
  pg::Consumer observe_;
  pg::Arena scratch_{TopTransactionContext};
  // Of the run in hand.
  int64 left_ = 0;
  bool contended_ = false, updated_ = false;
};

}  // namespace ivm::maintain
