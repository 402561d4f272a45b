// Groups weighted rows by key, and returns the groups in the order of their hashes. It uses as much memory as the
// server allows a hash table, and spills the remaining rows to a sort. The order is the same in every session, so
// writers that lock rows in it cannot deadlock.
#pragma once

#include "rows/group_index.hpp"

namespace ivm::rows {

// A change to a relation, as weighted rows. Null means that nothing changed.
using Delta = std::shared_ptr<Rows>;

inline Delta or_null(Delta delta) { return delta && delta->size() > 0 ? std::move(delta) : nullptr; }

class Grouper {
 public:
  using Summarize = std::function<std::unique_ptr<Summary>(Row key)>;

  // `summarize` makes the Summary of a new group. `summary_size` is the memory that one takes beyond Summary::bytes.
  Grouper(const Shape& shape, const Grouping& grouping, Summarize summarize = nullptr, size_t summary_size = 0);

  void add(Row row, int64 weight) {
    add(static_cast<int64>(shape_.hash(row, grouping_.hashed, grouping_.hash_by)), row, weight);
  }
  // Adds a row under a hash that the caller has computed, in place of the grouping's.
  void add(int64 hash, Row row, int64 weight);
  void add(const Rows& rows);
  // Calls `visit` once for each hash, with the groups that have it. The grouper cannot be used afterwards.
  void drain(pg::Callback<void(std::span<Group>)> visit);

 private:
  size_t memory_used() const;
  bool has_room(bool for_new_group);
  Group make_group(int64 hash, Row row, pg::Arena& memory) const;

  const Shape& shape_;
  const Grouping& grouping_;
  Summarize summarize_;
  size_t group_size_, memory_limit_ = get_hash_memory_limit();
  pg::Arena arena_;
  std::vector<Group> groups_;
  GroupIndex index_;
  size_t summary_bytes_ = 0;
  // Once memory is full, this takes the rows of new groups. If the summaries in memory then keep growing, it takes the
  // rows of their groups too.
  std::unique_ptr<Sorter> overflow_;
};

// Adds up the weights of identical rows, and drops those that cancel.
Delta net(const Delta& delta);
// Like net(), but skips the work if all weights have one sign, so identical rows may stay separate.
inline Delta cancel(const Delta& delta) { return delta && delta->has_both_signs() ? net(delta) : delta; }

}  // namespace ivm::rows
