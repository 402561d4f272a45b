// The accuracy of sketches, adding and removing values, and their text and binary forms.
#include "algebra/sketch.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace ivm::algebra {
namespace {

using Limits = std::numeric_limits<double>;

Sketch sketch_of(const std::vector<double>& values, int bits = Sketch::kDefaultBits) {
  Sketch sketch(bits);
  for (const double value : values) sketch.add(value);
  return sketch;
}

// Values of every sign and magnitude, many of which are close together.
std::vector<double> random_values(unsigned seed, size_t count) {
  std::mt19937_64 random(seed);
  std::vector<double> values;
  while (values.size() < count) {
    const double value = random() % 2 == 0 ? std::bit_cast<double>(random()) : static_cast<double>(random() % 999) - 99;
    if (std::isfinite(value)) values.push_back(value);
  }
  return values;
}

template <class Read>
std::string refusal(Read read, std::string_view input) {
  try {
    read(input);
  } catch (const Malformed& reason) {
    return reason.what();
  }
  return "accepted";
}

TEST(Sketch, EstimatesEveryMagnitudeWithinItsAccuracy) {
  std::vector<double> values = random_values(1, 1000);
  for (int i = 1; i < 600; ++i) values.push_back(i * Limits::denorm_min());
  for (const double edge : {Limits::min(), 1.0, 1.015625, 2.0, Limits::max()})
    values.insert(values.end(), {edge, -edge, std::nextafter(edge, 0)});
  for (const double accuracy : {0.99, 0.5, 0.25, 0.1, 0.01, 0.001, 0.0001}) {
    for (const double value : values) {
      if (value == 0) continue;
      const double estimate = sketch_of({value}, Sketch::bits_for(accuracy)).quantile(0.5);
      ASSERT_LE(std::abs((estimate - value) / value), accuracy) << value;
    }
  }
}

TEST(Sketch, UsesNoMoreBitsThanTheAccuracyNeeds) {
  EXPECT_EQ(Sketch::bits_for(0.01), Sketch::kDefaultBits);
  EXPECT_EQ(Sketch::bits_for(0.0001), Sketch::kMaxBits);
  EXPECT_EQ(Sketch::bits_for(0.25), 1);
  EXPECT_EQ(Sketch::bits_for(0.24), 2);
}

TEST(Sketch, RanksAsPercentileDisc) {
  const Sketch sketch = sketch_of({8, 1, 4, 2}, 0);
  EXPECT_EQ(sketch.quantile(0), 1.5);
  EXPECT_EQ(sketch.quantile(0.25), 1.5);
  EXPECT_EQ(sketch.quantile(0.26), 3);
  EXPECT_EQ(sketch.quantile(0.75), 6);
  EXPECT_EQ(sketch.quantile(1), 12);
}

TEST(Sketch, KeepsZeroAndNonFiniteValuesExactly) {
  const Sketch sketch = sketch_of({-Limits::quiet_NaN(), Limits::infinity(), -0.0, -Limits::infinity()});
  EXPECT_EQ(sketch.quantile(0.25), -Limits::infinity());
  EXPECT_EQ(sketch.quantile(0.5), 0);
  EXPECT_EQ(sketch.quantile(0.75), Limits::infinity());
  EXPECT_TRUE(std::isnan(sketch.quantile(1)));
}

TEST(Sketch, RemovedValuesLeaveNoTrace) {
  std::vector<double> values = random_values(2, 3000);
  Sketch sketch = sketch_of(values);
  for (; values.size() > 100; values.pop_back()) sketch.add(values.back(), -1);
  std::reverse(values.begin(), values.end());
  EXPECT_EQ(sketch.encode(), sketch_of(values).encode());
  sketch.add(sketch_of(values), -1);
  EXPECT_TRUE(sketch.buckets().empty());
  EXPECT_FALSE(sketch.overdrawn());
  sketch.add(1, -1);
  EXPECT_TRUE(sketch.overdrawn());
}

TEST(Sketch, MergesToTheSketchOfAllValuesAtTheCoarserAccuracy) {
  std::vector<double> first = random_values(3, 500), second = random_values(4, 500);
  first.insert(first.end(), {Limits::quiet_NaN(), -Limits::infinity(), 0});
  std::vector<double> all = first;
  all.insert(all.end(), second.begin(), second.end());
  for (const int bits : {0, 6, Sketch::kMaxBits}) {
    Sketch merged = sketch_of(first, bits);
    merged.add(sketch_of(second, 6));
    EXPECT_EQ(merged.print(), sketch_of(all, std::min(bits, 6)).print());
  }
}

TEST(Sketch, BothFormsRoundTrip) {
  std::vector<double> values = random_values(5, 500);
  values.insert(values.end(), {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 0});
  for (const int bits : {0, 6, Sketch::kMaxBits}) {
    Sketch sketch = sketch_of(values, bits);
    sketch.add(7, int64_t{1} << 62);
    EXPECT_EQ(Sketch::decode(sketch.encode()).print(), sketch.print());
    EXPECT_EQ(Sketch::parse(sketch.print()).encode(), sketch.encode());
  }
}

// Users' tables store both forms, so they can never change.
TEST(Sketch, FormsAreStable) {
  const Sketch sketch = sketch_of({-1, 0, 1, 1, 1.02});
  EXPECT_EQ(sketch.print(), "v1:6{-68737:1,0:1,68737:2,68738:1}");
  EXPECT_EQ(sketch.encode(), "\x01\x06\x04\x03\x80\x80\x04\x03\x80\x99\x04\x05\x80\x99\x04\x02");
}

TEST(Sketch, RefusesMalformedText) {
  EXPECT_EQ(refusal(Sketch::parse, ""), "expected \"v\"");
  EXPECT_EQ(refusal(Sketch::parse, "v2:6{1:1}"), "version 2 is unknown");
  EXPECT_EQ(refusal(Sketch::parse, "v1:14{1:1}"), "its bits must be between 0 and 13");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{}"), "it has no buckets");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:1,}"), "expected a number");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:1"), "expected \"}\"");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:1}x"), "something follows its end");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:0}"), "its counts must be positive");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:1,1:1}"), "its buckets must be in ascending order");
  EXPECT_EQ(refusal(Sketch::parse, "v1:0{-2100:1}"), "there is no bucket -2100");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{134274:1}"), "there is no bucket 134274");
  EXPECT_EQ(refusal(Sketch::parse, "v1:6{1:9223372036854775808}"), "a number is too large");
}

TEST(Sketch, RefusesMalformedBytes) {
  const std::string bytes = sketch_of(random_values(6, 20)).encode();
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_EQ(refusal(Sketch::decode, bytes.substr(0, size)), "it is cut short");
  EXPECT_EQ(refusal(Sketch::decode, bytes + "\x02"), "something follows its end");
  EXPECT_EQ(refusal(Sketch::decode, "\x01\x06\x01" + std::string(11, '\xff')), "a number is too large");
  EXPECT_EQ(refusal(Sketch::decode, "\x01\x06\x01\x01\x01"), "its counts must be positive");
}

TEST(Sketch, RefusesWhatIsOutOfRange) {
  for (const double bad : {-0.1, 1.1, Limits::quiet_NaN()}) EXPECT_THROW(sketch_of({1}).quantile(bad), OutOfRange);
  for (const double bad : {0.0, 0.00009, 1.0, Limits::quiet_NaN()}) EXPECT_THROW(Sketch::bits_for(bad), OutOfRange);
  const Sketch full = Sketch::parse("v1:6{0:9223372036854775807}");
  EXPECT_EQ(full.quantile(1), 0);
  for (const double value : {0.0, 1.0}) {
    Sketch sketch = full;
    sketch.add(value);
    EXPECT_THROW(sketch.encode(), OutOfRange);
  }
}

}  // namespace
}  // namespace ivm::algebra
