// The rows of a partition around one change, as they are after all its changes. They are read as they are asked for,
// by merging the stored rows with the changes in each direction.
//
// Row 0 is the first at or after the change, and row -1 the last before it.
#pragma once

#include <deque>

#include "operators/window_changes.hpp"

namespace ivm::operators {

class WindowRows {
 public:
  struct Entry {
    rows::Row row;
    ItemPointerData tid;
    WindowChange* change;  // null if the row has not changed
    // For each number of leading sort keys, the position of the row's group among the groups of peers by those keys.
    std::array<int64, algebra::Window::kMaxSequenceKeys + 1> group;
  };

  WindowRows(const WindowLayout& layout, Relation table, Oid index);
  // As for store::OrderedScan.
  void close();

  // Visits the stored rows of a member's partition that have this "part", until `visit` returns false.
  void for_each_stored(rows::Row member, int64 part, WindowChanges::Visitor visit);
  // The same for those before a row with short sort keys, backwards.
  void for_each_before(rows::Row place, WindowChanges::Visitor visit);

  // `first` may be the number of changes, and then row -1 is the last of the partition.
  void start(std::span<WindowChange> changes, size_t first);
  // Whether there is such a row. Rows that do not fit in memory count as missing: see overflowed().
  bool has(int64 index) {
    while (index >= end() && read(ahead_)) {
    }
    while (index < begin_ && read(behind_)) {
    }
    return index >= begin_ && index < end();
  }
  const Entry& operator[](int64 index) const { return entries_[index - begin_]; }
  // Frees the rows before this one, which then count as missing.
  void forget_before(int64 index);

  // The last row read so far that is new, has new arguments, or follows a removed row.
  int64 last_changed() const { return last_changed_; }
  // The first change that has not been read.
  size_t next_change() const { return ahead_.change; }
  bool overflowed() const { return overflowed_; }
  size_t bytes() const { return memory_->size() + entries_.size() * sizeof(Entry); }

 private:
  struct Side {
    store::OrderedScan scan;
    int step;                           // 1 or -1
    int64 change = 0;                   // the next one in this direction
    std::optional<rows::Row> stored{};  // the next stored row, if it has been read
    bool scanned = false, finished = false;
  };

  int64 end() const { return begin_ + std::ssize(entries_); }
  void visit_partition(store::OrderedScan& scan, rows::Row member, WindowChanges::Visitor visit) const;
  void peek(Side& side) const;
  bool read(Side& side);
  void append(const Side& side, rows::Row row, ItemPointerData tid, WindowChange* change);

  const WindowLayout& layout_;
  Side ahead_, behind_;
  std::span<WindowChange> changes_;
  std::unique_ptr<pg::Arena> memory_ = std::make_unique<pg::Arena>(TopTransactionContext);
  std::deque<Entry> entries_;
  int64 begin_ = 0, last_changed_ = 0;
  bool overflowed_ = false;
};

}  // namespace ivm::operators
