// Finds a row's group in a list of groups that only grows. It uses a hash table, and switches to a search tree if many
// groups share a hash, so that lookups stay fast even for a type that has no hash function.
#pragma once

#include "rows/hash_index.hpp"
#include "rows/rows.hpp"

namespace ivm::rows {

// Says which rows belong to one group: those that agree in the compared columns.
struct Grouping {
  std::vector<size_t> hashed;  // the columns that give a group its hash
  Sameness hash_by = Sameness::kImage;
  std::vector<std::pair<size_t, Sameness>> compared;

  // Groups rows whose images are identical in all columns. Only the given columns are hashed.
  static Grouping rows(const Shape& shape, std::vector<size_t> hashed, Sameness hash_by = Sameness::kImage);
};

// What a group remembers of its rows, beyond the sum of their weights.
struct Summary {
  virtual ~Summary() = default;
  virtual void add(Row row, int64 weight) = 0;

  // Its approximate size on the C++ heap. This leaves out what it allocates in the memory context in which it was made,
  // which the Grouper counts itself.
  size_t bytes = 0;
};

struct Group {
  int64 hash;
  Row key;  // the first row, with only the compared columns set
  int64 weight;
  std::unique_ptr<Summary> summary;
};

class GroupIndex {
 public:
  GroupIndex(const Shape& shape, const Grouping& grouping) : shape_(shape), grouping_(grouping) {}

  // Indexes the groups that have been appended since the last call.
  void extend(std::span<const Group> groups);
  Group* find(std::span<Group> groups, int64 hash, Row row);
  size_t bytes() const { return size_ * (tree_ ? kBytesPerTreeNode : HashIndex::kBytesEach); }

 private:
  static constexpr size_t kMostWithOneHash = 8, kBytesPerTreeNode = 96;

  // The tree is ordered by a hash of all compared columns, and then by the values themselves, which separates those of
  // types that have no hash function.
  using Key = std::pair<uint64, Row>;
  struct Less {
    bool operator()(const Key& a, const Key& b) const;
    const Shape& shape;
    const Grouping& grouping;
  };

  bool matches(const Group& group, Row row) const;
  Key key_of(Row row) const;
  void switch_to_tree();

  const Shape& shape_;
  const Grouping& grouping_;
  size_t size_ = 0;
  HashIndex by_hash_;
  // Replaces by_hash_ once more than kMostWithOneHash groups have shared a hash.
  std::optional<std::multimap<Key, size_t, Less>> tree_;
};

}  // namespace ivm::rows
