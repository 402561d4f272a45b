#include "log/cursor.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <set>

namespace ivm::log {
namespace {

using testing::ElementsAre;

constexpr uint64_t kEpoch = uint64_t{1} << 32U;

TEST(Cursor, CoversNothingWhenNew) {
  const Cursor cursor;
  EXPECT_FALSE(cursor.covers(3, 0));
  EXPECT_EQ(cursor.horizon(), 0U);
  EXPECT_THAT(cursor.open(), ElementsAre());
}

TEST(Cursor, DoesNotCoverATransactionThatCommitsLate) {
  const std::vector<uint32_t> running{17, 12};
  const Cursor cursor({.xmax = 20, .running = running}, 25);
  EXPECT_TRUE(cursor.covers(11, 0));
  EXPECT_FALSE(cursor.covers(12, 0));
  EXPECT_TRUE(cursor.covers(19, 0));
  EXPECT_FALSE(cursor.covers(20, 0));
  EXPECT_THAT(cursor.open(), ElementsAre(12, 17));
  EXPECT_EQ(cursor.horizon(), 20U);
  EXPECT_EQ(cursor.high(), 20U);
}

TEST(Cursor, ListsATransactionOnceThatItsSnapshotHasTwice) {
  const std::vector<uint32_t> running{12, 17, 12};
  const Cursor cursor({.xmax = 20, .running = running}, 25);
  EXPECT_THAT(cursor.open(), ElementsAre(12, 17));
  EXPECT_THAT(Cursor::from_bytes(cursor.bytes()).value().open(), ElementsAre(12, 17));
}

TEST(Cursor, CoversTheEarlierCommandsOfItsOwnTransaction) {
  const std::vector<uint32_t> running{12, 17};
  const Cursor cursor({.xmax = 20, .running = running, .own = 15, .command = 4}, 25);
  EXPECT_TRUE(cursor.covers(15, 3));
  EXPECT_FALSE(cursor.covers(15, 4));
  EXPECT_THAT(cursor.open(), ElementsAre(12, 15, 17));
}

TEST(Cursor, ReachesBeyondItsHorizonForItsOwnTransaction) {
  const Cursor cursor({.xmax = 20, .own = 23, .command = 1}, 25);
  EXPECT_TRUE(cursor.covers(23, 0));
  EXPECT_FALSE(cursor.covers(22, 0));
  EXPECT_THAT(cursor.open(), ElementsAre());
  EXPECT_EQ(cursor.horizon(), 20U);
  EXPECT_EQ(cursor.high(), 24U);
}

TEST(Cursor, WidensTransactionIdsAcrossAWraparound) {
  const std::vector<uint32_t> running{4, 0xfffffffe};
  const Cursor cursor({.xmax = 6, .running = running}, 3 * kEpoch + 9);
  EXPECT_THAT(cursor.open(), ElementsAre(3 * kEpoch - 2, 3 * kEpoch + 4));
  EXPECT_EQ(cursor.horizon(), 3 * kEpoch + 6);
  EXPECT_TRUE(cursor.covers(2 * kEpoch + 4, 0));
  EXPECT_EQ(Cursor({.xmax = 0xffffffff}, 3 * kEpoch + 9).horizon(), 3 * kEpoch - 1);
  EXPECT_EQ(Cursor({.xmax = 9}, 3 * kEpoch + 9).horizon(), 3 * kEpoch + 9);
}

// A cursor as release 0.1 stores it on a little-endian machine.
constexpr std::string_view kStored{
    "\x20\x01\0\0\x02\0\0\0"    // xmax
    "\x15\x01\0\0\x02\0\0\0"    // its own transaction
    "\x07\0\0\0"                // the command
    "\xf0\xff\xff\xff\1\0\0\0"  // two running transactions
    "\x17\x01\0\0\x02\0\0\0",
    36};

TEST(Cursor, KeepsItsStoredForm) {
  if (std::endian::native != std::endian::little) GTEST_SKIP();
  const std::vector<uint32_t> running{0x117, 0xfffffff0};
  const Cursor made({.xmax = 0x120, .running = running, .own = 2 * kEpoch + 0x115, .command = 7}, 2 * kEpoch + 0x130);
  EXPECT_EQ(made.bytes(), kStored);
  EXPECT_EQ(Cursor::from_bytes(kStored).value().bytes(), kStored);
}

TEST(Cursor, RejectsBytesThatEndWithinAField) {
  for (size_t size = 0; size <= kStored.size(); ++size)
    EXPECT_EQ(Cursor::from_bytes(kStored.substr(0, size)).has_value(), size == 20 || size == 28 || size == 36) << size;
}

// The model is the set of transactions that have ended. The IDs of most trials cross a wraparound.
TEST(Cursor, AgreesWithTheSetOfEndedTransactions) {
  constexpr uint32_t kCommands = 4;
  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 500; ++trial) {
    SCOPED_TRACE(trial);
    const uint64_t first = (1 + random() % 3) * kEpoch - random() % 16, next = first + 1 + random() % 30;
    const uint64_t own = random() % 3 == 0 ? 0 : first + random() % (next - first);
    const auto command = static_cast<uint32_t>(random() % kCommands);
    std::set<uint64_t> ended{first - 1};
    for (uint64_t id = first; id < next; ++id) {
      if (id != own && random() % 2 == 0) ended.insert(id);
    }

    const uint64_t xmax = *ended.rbegin() + 1;
    std::vector<uint64_t> open;
    std::vector<uint32_t> running;
    for (uint64_t id = first; id < xmax; ++id) {
      if (ended.contains(id)) continue;
      open.push_back(id);
      if (id != own) running.push_back(static_cast<uint32_t>(id));
    }
    std::shuffle(running.begin(), running.end(), random);
    const Cursor made({.xmax = static_cast<uint32_t>(xmax), .running = running, .own = own, .command = command}, next);

    for (const Cursor& cursor : {made, Cursor::from_bytes(made.bytes()).value()}) {
      ASSERT_EQ(cursor.horizon(), xmax);
      ASSERT_EQ(cursor.open(), open);
      for (uint64_t id = first - 1; id < next + 2; ++id) {
        for (uint32_t writer = 0; writer < kCommands; ++writer) {
          const bool seen = ended.contains(id) || (id == own && writer < command);
          ASSERT_EQ(cursor.covers(id, writer), seen) << "transaction " << id << ", command " << writer;
          ASSERT_TRUE(!seen || id < cursor.high()) << "transaction " << id;
        }
      }
    }
  }
}

}  // namespace
}  // namespace ivm::log
