// Looks hashes up in a locator, and remembers the leaf pages that it has reached, for later transactions too.
// Neighbouring rows have neighbouring hashes, and a small view has few pages. So the next lookup seldom has to descend
// from the root, as an index scan always does. It only reads.
#pragma once

#include "catalog/backing_tables.hpp"

namespace ivm::store {

// Its functions may raise, and allocate in the current context, which must outlive it.
class LeafCursor {
 public:
  static constexpr int kMostEntries = 8;
  struct Entries {
    int count;             // -1 if they are too many, or not all on one page: then it takes an index scan to find them
    bool in_posting_list;  // some of the places are in one entry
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

  Buffer leaf_ = InvalidBuffer;  // pinned, which keeps VACUUM from reusing the places that it lists
  catalog::KnownLeaves& known_;
  BTScanInsert key_ = nullptr;
};

}  // namespace ivm::store
