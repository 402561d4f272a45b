#include "operators/time_buckets.hpp"

#include <gtest/gtest.h>

#include <random>

namespace ivm::operators {
namespace {

constexpr int64_t kSecond = 1'000'000, kHour = 3600 * kSecond;

bool conflict(int64_t row, int64_t old_bound, int64_t new_bound) {
  TouchedBuckets writer, tick;
  touch_time(writer, row);
  touch_time_range(tick, old_bound, new_bound);
  return tick.all || std::ranges::any_of(writer.buckets, [&](uint16_t bucket) { return tick.has(bucket); });
}

TEST(TimeBuckets, ATickConflictsWithEveryRowThatItsBoundPasses) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const int64_t start = static_cast<int64_t>(random()) / 4096,
                  length = static_cast<int64_t>(random() >> (20 + i % 44));
    for (const int64_t row : {start, start + length / 3, start + length}) {
      ASSERT_TRUE(conflict(row, start, start + length));
      ASSERT_TRUE(conflict(row, start + length, start));
    }
  }
}

TEST(TimeBuckets, AShortTickSeldomConflictsWithOtherRows) {
  for (const int64_t window : {3 * kSecond, kHour, 24 * kHour}) {
    int conflicts = 0;
    for (int64_t now = 0; now < 10'000 * kSecond; now += kSecond)
      conflicts += conflict(now, now - window - kSecond / 10, now - window) ? 1 : 0;
    EXPECT_LT(conflicts, 100) << window;
  }
}

TEST(TimeBuckets, MidnightCanMoveSeveralBoundsWithoutLockingTheWholeSide) {
  TouchedBuckets tick;
  for (const int64_t days : {1, 7, 30, 90, 365}) touch_time_range(tick, -days * 24 * kHour, (1 - days) * 24 * kHour);
  EXPECT_FALSE(tick.all);
}

TEST(TimeBuckets, ALongTickLocksItsWholeSide) {
  EXPECT_FALSE(conflict(100 * kHour, 0, 24 * kHour));
  EXPECT_TRUE(conflict(1000 * kHour, 0, 200 * kHour));
  EXPECT_TRUE(conflict(0, INT64_MIN, INT64_MAX));
}

}  // namespace
}  // namespace ivm::operators
