// Gathers weighted rows by key within the memory of one hash table, and hands the groups over in the order of their
// hashes. That order is the same in every session, so writers that lock rows in it cannot deadlock.
#pragma once

#include "rows/group_index.hpp"

namespace ivm::rows {

// A change to a relation. Null means none.
using Delta = std::shared_ptr<Rows>;

inline Delta or_null(Delta delta) { return delta && delta->size() > 0 ? std::move(delta) : nullptr; }

class Grouper {
 public:
  using Summarize = std::function<std::unique_ptr<Summary>(Row key)>;

  // `summary_size` is added to what each summary says that it takes.
  Grouper(const Shape& shape, const Grouping& grouping, Summarize summarize = nullptr, size_t summary_size = 0);

  void add(Row row, int64 weight) {
    add(static_cast<int64>(shape_.hash(row, grouping_.hashed, grouping_.hash_by)), row, weight);
  }
  // The same with a hash that is not the grouping's.
  void add(int64 hash, Row row, int64 weight);
  void add(const Rows& rows);
  // Calls `visit` once for each hash, with the groups that have it. The grouper is spent afterwards.
  void drain(pg::Callback<void(std::span<Group>)> visit);

 private:
  size_t used() const;
  bool has_room(bool for_new_group);
  Group start(int64 hash, Row row, pg::Arena& memory) const;

  const Shape& shape_;
  const Grouping& grouping_;
  Summarize summarize_;
  size_t group_size_, memory_limit_ = get_hash_memory_limit();
  pg::Arena arena_;
  std::vector<Group> groups_;
  GroupIndex index_;
  size_t summary_bytes_ = 0;
  // Once memory is full, the rows of groups that are not in it. If those in it go on growing, their rows too.
  std::unique_ptr<Sorter> overflow_;
};

// Adds up the weights of identical rows, and drops those that cancel.
Delta net(const Delta& delta);
// The same, but it may leave identical rows apart if nothing cancels.
inline Delta cancel(const Delta& delta) { return delta && delta->has_both_signs() ? net(delta) : delta; }

}  // namespace ivm::rows
