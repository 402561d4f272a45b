// Finds a row's group in a list that only grows, however many groups share a hash.
#pragma once

#include "rows/hash_index.hpp"
#include "rows/rows.hpp"

namespace ivm::rows {

struct Grouping {
  std::vector<size_t> hashed;
  Sameness hash_by = Sameness::kImage;
  std::vector<std::pair<size_t, Sameness>> compared;

  // Whole rows by image, hashed on the given columns.
  static Grouping rows(const Shape& shape, std::vector<size_t> hashed, Sameness hash_by = Sameness::kImage);
};

// What a group remembers of its rows, beyond the sum of their weights.
struct Summary {
  virtual ~Summary() = default;
  virtual void add(Row row, int64 weight) = 0;

  // About what it takes on the heap. What it allocates in the context in which it was made is counted already.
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
  size_t bytes() const { return size_ * (crowd_ ? kBytesInCrowd : HashIndex::kBytesEach); }

 private:
  static constexpr size_t kMostWithOneHash = 8, kBytesInCrowd = 96;

  // The hash of all compared columns, and the row, whose order tells apart the values of types that have no hash.
  using Key = std::pair<uint64, Row>;
  struct Less {
    bool operator()(const Key& a, const Key& b) const;
    const Shape& shape;
    const Grouping& grouping;
  };

  bool matches(const Group& group, Row row) const;
  Key key_of(Row row) const;
  void note_crowd();

  const Shape& shape_;
  const Grouping& grouping_;
  size_t size_ = 0;
  HashIndex by_hash_;
  // Takes over once many groups have had one hash.
  std::optional<std::multimap<Key, size_t, Less>> crowd_;
};

}  // namespace ivm::rows
