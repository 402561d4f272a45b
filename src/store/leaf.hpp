// Finds the rows that have an integer in the first column of a B-tree, by reading the index's pages directly. It
// remembers the leaves that it has visited. The rows of a batch tend to have neighbouring keys, and a small index has
// few pages, so the next lookup seldom has to descend from the root, as an index scan always does. It never changes the
// index.
#pragma once

#include "catalog/backing_tables.hpp"

namespace ivm::store {

// Call its functions inside pg::call, because they raise server errors.
class LeafCursor {
 public:
  // Whether the index is a B-tree that starts with a column of integers, in their usual order.
  static bool can_read(Relation index);

  explicit LeafCursor(catalog::KnownLeaves& known) : known_(known) {}

  // Finds the key's entries. Returns false if there are too many, or they may span pages; that needs an index scan.
  bool find(Relation index, int64 key);
  // Puts the next of their rows that the snapshot sees into the slot. Returns false if none is left.
  bool next(IndexFetchTableData* fetch, Snapshot snapshot, TupleTableSlot* slot);
  // Whether an index scan for the key would now mark an entry as dead, which makes later lookups skip it.
  bool met_dead_entry() const { return met_dead_ && !in_posting_list_; }
  // Unpins the leaf, which must be done unless there was an error. VACUUM may then reuse the entries' TIDs, so next()
  // is only right for an MVCC snapshot.
  void close();

 private:
  using Leaf = catalog::KnownLeaves::Leaf;
  class Keys;

  void descend(int64 key);
  bool revisit(int64 key);
  bool collect(const Keys& page, int64 key);

  catalog::KnownLeaves& known_;
  Relation index_ = nullptr;
  Buffer leaf_ = InvalidBuffer;  // stays pinned, so that VACUUM cannot reuse the TIDs on it
  std::array<ItemPointerData, 16> tids_{};
  size_t count_ = 0, position_ = 0;
  bool in_chain_ = false;         // the entry at `position_` may lead to another visible version
  bool in_posting_list_ = false;  // some of the TIDs share one deduplicated entry
  bool met_dead_ = false;
};

}  // namespace ivm::store
