#include "capture/savepoint_ranges.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace ivm::capture {
namespace {

using testing::ElementsAre;

// Drives the ranges as the server does. Rows are numbered in the order of their writing.
class Transaction {
 public:
  int64_t write() {
    ranges.note_write(open_.back(), size);
    return size++;
  }
  void savepoint() { open_.push_back(++last_id_); }
  void release() {
    const auto ended = pop();
    ranges.release(ended, open_.back());
  }
  // Unlike ROLLBACK TO, this does not start the subtransaction again.
  void roll_back() { ranges.roll_back(pop(), size); }

  std::vector<int64_t> live_rows() const {
    std::vector<int64_t> result;
    auto next_is_void = ranges.void_filter();
    for (int64_t row = 0; row < size; ++row) {
      if (!next_is_void()) result.push_back(row);
    }
    return result;
  }

  SavepointRanges ranges;
  int64_t size = 0;

 private:
  SavepointRanges::Subtransaction pop() {
    const auto innermost = open_.back();
    open_.pop_back();
    return innermost;
  }

  SavepointRanges::Subtransaction last_id_ = SavepointRanges::kTopLevel;
  std::vector<SavepointRanges::Subtransaction> open_{SavepointRanges::kTopLevel};
};

TEST(SavepointRanges, VoidOnlyTheRowsSinceTheSavepoint) {
  Transaction transaction;
  transaction.write();
  transaction.savepoint();
  transaction.write();
  transaction.write();
  transaction.roll_back();
  transaction.write();
  EXPECT_THAT(transaction.live_rows(), ElementsAre(0, 3));
}

TEST(SavepointRanges, IgnoreARollbackOfNoRows) {
  Transaction transaction;
  transaction.savepoint();
  transaction.write();
  transaction.savepoint();
  transaction.roll_back();
  EXPECT_FALSE(transaction.ranges.any_void());
}

TEST(SavepointRanges, GiveReleasedRowsToAParentThatWroteNone) {
  Transaction transaction;
  transaction.write();
  transaction.savepoint();
  transaction.savepoint();
  transaction.write();
  transaction.release();
  EXPECT_THAT(transaction.live_rows(), ElementsAre(0, 1));
  transaction.roll_back();
  EXPECT_THAT(transaction.live_rows(), ElementsAre(0));
}

TEST(SavepointRanges, CountARowOnceThatTwoRollbacksUndo) {
  Transaction transaction;
  transaction.savepoint();
  transaction.write();
  transaction.savepoint();
  transaction.write();
  transaction.roll_back();
  transaction.roll_back();
  EXPECT_EQ(transaction.ranges.void_rows(), 2);
}

// The model keeps a list of rows for each open subtransaction.
TEST(SavepointRanges, AgreeWithAStackOfLists) {
  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 300; ++trial) {
    Transaction transaction;
    std::vector<std::vector<int64_t>> stack(1);
    for (int step = 0; step < 60; ++step) {
      const auto choice = random() % (stack.size() > 1 ? 6 : 4);
      if (choice < 2) {
        stack.back().push_back(transaction.write());
      } else if (choice < 4) {
        transaction.savepoint();
        stack.emplace_back();
      } else if (choice == 4) {
        transaction.release();
        std::vector<int64_t>& parent = stack[stack.size() - 2];
        parent.insert(parent.end(), stack.back().begin(), stack.back().end());
        stack.pop_back();
      } else {
        transaction.roll_back();
        stack.pop_back();
      }

      std::vector<int64_t> live;
      for (const auto& rows : stack) live.insert(live.end(), rows.begin(), rows.end());
      const int64_t undone = transaction.size - std::ssize(live);
      ASSERT_EQ(transaction.live_rows(), live) << "trial " << trial << ", step " << step;
      ASSERT_EQ(transaction.ranges.void_rows(), undone) << "trial " << trial << ", step " << step;
      ASSERT_EQ(transaction.ranges.any_void(), undone > 0) << "trial " << trial << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace ivm::capture
