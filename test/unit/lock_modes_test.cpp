#include "operators/lock_modes.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>

namespace ivm::operators {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Requests = std::vector<std::pair<int, LockMode>>;

struct Writer {
  std::vector<uint16_t> first = {}, second = {};  // the buckets that it changes on each side
  int budget = 1000;
};

plan::Conflict join() { return {{0, {0}}, {1, {0}}}; }

plan::Conflict exclusive(plan::Conflict conflict) {
  conflict.exclusive = true;
  return conflict;
}

plan::Conflict without_keys(plan::Conflict conflict) {
  conflict.first.keys = conflict.second.keys = {};
  return conflict;
}

Requests requests_of(const plan::Conflict& conflict, const Writer& writer) {
  const auto touched = [&](const std::vector<uint16_t>& buckets) {
    TouchedBuckets side;
    side.all = conflict.second.keys.empty() && !buckets.empty();
    for (const uint16_t bucket : buckets) side.add(bucket);
    return side;
  };
  LockBudget budget(writer.budget);
  Requests requests;
  for_each_lock(conflict, touched(writer.first), touched(writer.second), budget,
                [&](int lock, LockMode mode) { requests.emplace_back(lock, mode); });
  return requests;
}

// By the server's table of conflicting modes.
bool one_waits(const plan::Conflict& conflict, const Writer& a, const Writer& b) {
  const Requests held = requests_of(conflict, a);
  const std::map<int, LockMode> modes(held.begin(), held.end());
  return std::ranges::any_of(requests_of(conflict, b), [&](const auto& request) {
    const auto found = modes.find(request.first);
    return found != modes.end() && (found->second != request.second || request.second == LockMode::kBoth);
  });
}

// Whether one writer would compute a wrong delta if it did not see the other's change.
bool interact(const plan::Conflict& conflict, const Writer& a, const Writer& b) {
  const auto meet = [&](const std::vector<uint16_t>& x, const std::vector<uint16_t>& y) {
    if (conflict.second.keys.empty()) return !x.empty() && !y.empty();
    return std::find_first_of(x.begin(), x.end(), y.begin(), y.end()) != x.end();
  };
  return meet(a.first, b.second) || meet(a.second, b.first) || (conflict.exclusive && meet(a.second, b.second));
}

std::vector<uint16_t> some_buckets(std::mt19937& random, size_t most) {
  std::vector<uint16_t> buckets(random() % 3 == 0 ? 0 : random() % (most + 1));
  for (uint16_t& bucket : buckets) bucket = random() % (most * most);
  return buckets;
}

std::vector<plan::Conflict> all_kinds() {
  return {join(), exclusive(join()), without_keys(join()), without_keys(exclusive(join()))};
}

TEST(LockModes, AWriterTakesItsSideAndThenItsBucketsInOrder) {
  EXPECT_THAT(requests_of(join(), {.first = {9, 4, 9}}),
              ElementsAre(Pair(kFirstSide, LockMode::kIntent), Pair(kFirstBucket + 4, LockMode::kIntent),
                          Pair(kFirstBucket + 9, LockMode::kIntent)));
}

TEST(LockModes, ABucketOnBothSidesIsLockedOnce) {
  EXPECT_THAT(requests_of(join(), {.first = {4}, .second = {4}}),
              ElementsAre(Pair(kFirstSide, LockMode::kIntent), Pair(kSecondSide, LockMode::kIntent),
                          Pair(kFirstBucket + 4, LockMode::kBoth)));
}

TEST(LockModes, TooManyBucketsEscalateToTheOtherSidesLock) {
  Writer writer;
  for (uint16_t bucket = 0; bucket < TouchedBuckets::kMostBeforeEscalation; ++bucket) writer.first.push_back(bucket);
  EXPECT_EQ(requests_of(join(), writer).size(), 1 + TouchedBuckets::kMostBeforeEscalation);
  writer.first.push_back(500);
  EXPECT_THAT(requests_of(join(), writer),
              ElementsAre(Pair(kFirstSide, LockMode::kIntent), Pair(kSecondSide, LockMode::kShared)));
  EXPECT_FALSE(one_waits(join(), writer, writer));
}

TEST(LockModes, ASpentBudgetEscalatesAllButASingleBucket) {
  LockBudget budget(3);
  const auto escalates = [&](std::vector<uint16_t> buckets) {
    TouchedBuckets side{.buckets = std::move(buckets)};
    budget.spend(side);
    return side.all;
  };
  EXPECT_FALSE(escalates({1, 2}));
  EXPECT_TRUE(escalates({3, 4}));
  EXPECT_FALSE(escalates({5}));
  EXPECT_FALSE(escalates({6}));
}

TEST(LockModes, SmallWritersWaitExactlyWhenTheyInteract) {
  std::mt19937 random(1);
  for (const plan::Conflict& conflict : all_kinds()) {
    for (int i = 0; i < 2000; ++i) {
      const Writer a{some_buckets(random, 3), some_buckets(random, 3)};
      const Writer b{some_buckets(random, 3), some_buckets(random, 3)};
      ASSERT_EQ(one_waits(conflict, a, b), interact(conflict, a, b)) << "round " << i;
    }
  }
}

TEST(LockModes, EscalationLosesNoConflictAndKeepsTheOrder) {
  std::mt19937 random(2);
  const auto any_writer = [&] {
    return Writer{some_buckets(random, 40), some_buckets(random, 40), static_cast<int>(random() % 80)};
  };
  for (const plan::Conflict& conflict : all_kinds()) {
    for (int i = 0; i < 1000; ++i) {
      const Writer a = any_writer(), b = any_writer();
      ASSERT_TRUE(!interact(conflict, a, b) || one_waits(conflict, a, b)) << "round " << i;
      const Requests requests = requests_of(conflict, a);
      for (size_t next = 1; next < requests.size(); ++next) ASSERT_LT(requests[next - 1].first, requests[next].first);
    }
  }
}

}  // namespace
}  // namespace ivm::operators
