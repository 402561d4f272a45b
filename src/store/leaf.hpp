// Looks up hashes in a locator by reading its B-tree leaf pages directly, and remembers the pages that it has visited,
// across transactions too. Rows with neighbouring keys have neighbouring hashes, and a small view has few pages. So the
// next lookup seldom has to descend from the root, as an index scan always does. It never changes the index.
#pragma once

#include "catalog/backing_tables.hpp"

namespace ivm::store {

// Call its functions inside pg::call, because they raise server errors. They allocate in the current memory context,
// which must outlive the cursor.
class LeafCursor {
 public:
  static constexpr int kMostEntries = 8;
  struct Entries {
    int count;             // -1 if there are too many, or they may span pages; an index scan must then find them
    bool in_posting_list;  // some of the TIDs share one deduplicated index entry
    std::array<ItemPointerData, kMostEntries> tids;
  };

  explicit LeafCursor(catalog::KnownLeaves& known) : known_(known) {}

  void find(Relation index, int64 hash, Entries& found);
  // Must be called unless there was an error.
  void close();

 private:
  using Leaf = catalog::KnownLeaves::Leaf;

  void descend(Relation index, int64 hash);
  bool revisit(Relation index, int64 hash);

  Buffer leaf_ = InvalidBuffer;  // stays pinned, so that VACUUM cannot reuse the TIDs on it
  catalog::KnownLeaves& known_;
  BTScanInsert key_ = nullptr;
};

}  // namespace ivm::store
