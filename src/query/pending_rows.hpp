// The net change that a read must add to the rows of one store. It grows with each further delta, and can be searched,
// so that a loop of writes and reads need not go through all its earlier changes each time.
#pragma once

#include "rows/grouper.hpp"

namespace ivm::query {

class PendingRows {
 public:
  struct Entry {
    rows::Row row;
    int64 weight;  // 0 if the entry is unused
  };
  // A column, and how to hash it so that the values which some operator equates hash alike. Without a function it is
  // hashed as for GROUP BY, to which NULL is a value like any other.
  struct KeyColumn {
    size_t column;
    Oid function = InvalidOid, collation = InvalidOid;
    bool operator<(const KeyColumn& other) const {
      return std::tie(column, function, collation) < std::tie(other.column, other.function, other.collation);
    }
  };
  using Key = std::vector<KeyColumn>;

  explicit PendingRows(rows::ShapePtr shape) : shape_(std::move(shape)) {}

  // Its values are copied, and fetched if they are TOASTed.
  void add(rows::Row row, int64 weight);
  // False once the rows have outgrown the memory of a hash table. They are then of no use.
  bool is_whole() const { return whole_; }

  const rows::ShapePtr& shape() const { return shape_; }
  size_t size() const { return by_image_.size(); }
  void for_each(rows::Consumer consume) const;
  // The entry that removes copies of this row, or null.
  const Entry* find_removed(rows::Row row) const;
  // The entries whose key has this hash, or all of them for an empty key and 0. They are valid until the next add().
  std::vector<const Entry*> with_hash(const Key& key, uint32 hash) const;
  // Combines the hashes of a row's key columns by hash_combine. No value if one is NULL, and so equals nothing.
  std::optional<uint32> hash_of(const Key& key, rows::Row row) const;

 private:
  // Pairs of a hash and a position in entries_.
  using Index = std::set<std::pair<uint64, uint32>>;

  Index::const_iterator find(rows::Row row, uint64 hash) const;
  uint32 store(rows::Row row);
  void release(Index::const_iterator found);

  const rows::ShapePtr shape_;
  // A scan may hold on to the rows until its portal is dropped, which can be after the transaction.
  pg::Arena memory_{TopMemoryContext};
  std::vector<Entry> entries_;
  std::vector<uint32> unused_;
  Index by_image_;
  mutable std::map<Key, Index> by_key_;  // each is made when it is first needed
  size_t removals_ = 0;
  bool whole_ = true;
};

// The pending rows of each store that has any. They may have only the first of the table's columns.
using Overlays = std::map<Oid, std::shared_ptr<PendingRows>>;

// Adds a delta to a store's pending rows. Scans that are using the old ones keep those.
void add_overlay(Overlays& overlays, Oid table, const rows::Rows& delta);

}  // namespace ivm::query
