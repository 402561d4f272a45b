// Tracks which rows of an append-only list have been undone by a rollback to a savepoint.
//
// Rows are never removed from the list, which may have spilled to disk. But the rows of a subtransaction and of those
// inside it are always the last ones when it ends, so a rollback only has to note one range of row numbers as void.
// This file needs no server.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ivm::capture {

class SavepointRanges {
 public:
  // The server's SubTransactionId, and its value outside any savepoint.
  using Subtransaction = uint32_t;
  static constexpr Subtransaction kTopLevel = 1;

  struct Range {
    int64_t start, end;  // the end is excluded
    int64_t number;      // of the rollback that voided it, from 1
  };

  // Call this before `current` appends a row to a list that has `size` rows. It runs for every captured row.
  [[gnu::always_inline]] void note_write(Subtransaction current, int64_t size) {
    if (current != kTopLevel && !wrote_last(current)) starts_.push_back({current, size});
  }

  // The innermost subtransaction has committed, so its rows now belong to its parent.
  void release(Subtransaction ended, Subtransaction parent) {
    if (!wrote_last(ended)) return;
    note_write(parent, pop_start());
  }

  // The innermost subtransaction has aborted, when the list had `size` rows.
  void roll_back(Subtransaction ended, int64_t size) {
    if (!wrote_last(ended)) return;
    const int64_t start = pop_start();
    ++rollbacks_;
    for (; !voided_.empty() && voided_.back().start >= start; voided_.pop_back()) last_merge_ = rollbacks_;
    voided_.push_back({start, size, rollbacks_});
  }

  int64_t rollbacks() const { return rollbacks_; }
  // Whether a rollback after the first `rollbacks` has voided a range that included an earlier one.
  bool merged_since(int64_t rollbacks) const { return last_merge_ > rollbacks; }
  // The ranges of the rollbacks after the first `rollbacks`.
  std::span<const Range> voided_since(int64_t rollbacks) const {
    return {std::ranges::upper_bound(voided_, rollbacks, {}, &Range::number), voided_.end()};
  }

  bool any_void() const { return !voided_.empty(); }

  int64_t void_rows() const {
    int64_t count = 0;
    for (const Range& range : voided_) count += range.end - range.start;
    return count;
  }

  // Returns a function to call once for each row of the list from `first` on, in order. It says whether that row is
  // void.
  auto void_filter(int64_t first = 0) const {
    return [this, range = std::ranges::upper_bound(voided_, first, {}, &Range::end), row = first - 1]() mutable {
      ++row;
      while (range != voided_.end() && range->end <= row) ++range;
      return range != voided_.end() && range->start <= row;
    };
  }

 private:
  struct Start {
    Subtransaction subtransaction;
    int64_t row;
  };

  bool wrote_last(Subtransaction id) const { return !starts_.empty() && starts_.back().subtransaction == id; }

  int64_t pop_start() {
    const int64_t row = starts_.back().row;
    starts_.pop_back();
    return row;
  }

  std::vector<Start> starts_;  // the first row of each open subtransaction that has any, outermost first
  std::vector<Range> voided_;  // disjoint, in ascending order
  int64_t rollbacks_ = 0, last_merge_ = 0;
};

}  // namespace ivm::capture
