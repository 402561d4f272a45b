// Repeated lookups in one index, for one run of a delta query. The usual lookup, for one integer, goes through a
// store::LeafCursor, which seldom has to descend from the root.
#pragma once

#include "store/leaf.hpp"

namespace ivm::query {

// Call its functions inside pg::call, because they raise server errors. They allocate in the memory context that was
// current when it was made.
class IndexLookup {
 public:
  // Whether a LeafCursor can serve the lookups with these keys.
  static bool can_use_leaves(Relation index, std::span<const ScanKeyData> keys, ScanDirection direction);

  // The relations must stay open, and the snapshot must be an MVCC one. The caller changes the keys' arguments between
  // the lookups.
  IndexLookup(Relation table, Relation index, std::span<ScanKeyData> keys, ScanDirection direction, Snapshot snapshot);

  void start();
  // Puts the lookup's next row into the slot. Returns false if none is left.
  bool next(TupleTableSlot* slot);
  // Whether that row may not match the keys.
  bool needs_recheck() const { return !by_leaf_ && scan_->xs_recheck; }
  // Must be called unless there was an error.
  void close();

  const Relation table, index;

 private:
  void start_scan();

  const std::span<ScanKeyData> keys_;
  const ScanDirection direction_;
  const Snapshot snapshot_;
  const MemoryContext memory_ = CurrentMemoryContext;
  const bool uses_leaves_;
  bool by_leaf_ = false;  // for the current lookup
  catalog::KnownLeaves known_;
  store::LeafCursor leaf_{known_};
  IndexFetchTableData* fetch_ = nullptr;
  IndexScanDesc scan_ = nullptr;
};

// Makes the index scans of a started query use an IndexLookup, where that can read the leaves.
class IndexLookups {
 public:
  explicit IndexLookups(const QueryDesc& query);
  // Call it inside pg::call, before the executor ends.
  void close();

 private:
  std::list<IndexLookup> lookups_;
};

}  // namespace ivm::query
