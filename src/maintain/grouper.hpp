// Gathers weighted rows by key within the memory of one hash table, and hands the groups over in the order of their
// hashes. That order is the same in every session, so writers that lock rows in it cannot deadlock.
#pragma once

#include "pg/hash_index.hpp"
#include "pg/rows.hpp"

namespace ivm::maintain {

// A change to a relation. Null means none.
using Delta = std::shared_ptr<pg::Rows>;

inline Delta or_null(Delta delta) { return delta && delta->size() > 0 ? std::move(delta) : nullptr; }

struct Grouping {
  std::vector<size_t> hashed;
  pg::Sameness hash_by = pg::Sameness::kImage;
  std::vector<std::pair<size_t, pg::Sameness>> compared;

  // Whole rows by image, hashed on the given columns.
  static Grouping rows(const pg::Shape& shape, std::vector<size_t> hashed, pg::Sameness hash_by = pg::Sameness::kImage);
};

// What a group remembers of its rows, beyond the sum of their weights.
struct Summary {
  virtual ~Summary() = default;
  virtual void add(pg::Row row, int64 weight) = 0;
};

struct Group {
  int64 hash;
  pg::Row key;  // the first row, with only the compared columns set
  int64 weight;
  std::unique_ptr<Summary> summary;
};

class Grouper {
 public:
  using Summarize = std::function<std::unique_ptr<Summary>(pg::Row key)>;

  // `summary_size` is about the bytes that one summary takes.
  Grouper(const pg::Shape& shape, const Grouping& grouping, Summarize summarize = nullptr, size_t summary_size = 0);

  void add(pg::Row row, int64 weight);
  void add(const pg::Rows& rows);
  // Calls `visit` once for each hash, with the groups that have it. The grouper is spent afterwards.
  void drain(pg::Callback<void(std::span<Group>)> visit);

 private:
  bool matches(const Group& group, pg::Row row) const;
  Group start(int64 hash, pg::Row row, pg::Arena& memory) const;

  const pg::Shape& shape_;
  const Grouping& grouping_;
  Summarize summarize_;
  size_t group_size_, memory_limit_ = get_hash_memory_limit();
  pg::Arena arena_;
  std::vector<Group> groups_;
  pg::HashIndex index_;
  // Once memory is full, the rows of groups that are not in it.
  std::unique_ptr<pg::Sorter> overflow_;
};

// Adds up the weights of identical rows, and drops those that cancel.
Delta net(const Delta& delta);
// The same, but it may leave identical rows apart if nothing cancels.
inline Delta cancel(const Delta& delta) { return delta && delta->has_both_signs() ? net(delta) : delta; }

}  // namespace ivm::maintain
