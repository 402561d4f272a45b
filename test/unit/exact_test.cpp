// Arithmetic on doubles without rounding.
#include "algebra/exact.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace ivm::algebra {
namespace {

constexpr int kTrials = 1000;

Exact sum(Exact a, const Exact& b) { return a += b; }

// Every number has one representation, so two numbers are equal if their parts are.
auto parts(const Exact& number) { return std::pair(number.exponent, number.digits); }

class ExactNumbers : public testing::Test {
 protected:
  // A finite double of any sign and magnitude.
  double any_double() {
    for (;;) {
      const auto value = std::bit_cast<double>(random());
      if (std::isfinite(value)) return value;
    }
  }

  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST_F(ExactNumbers, HoldEveryDouble) {
  using Limits = std::numeric_limits<double>;
  std::vector<double> values{0, 1, -1, 0x1p31, -0x1p31, 0x1p32, Limits::max(), Limits::lowest(), Limits::denorm_min()};
  std::generate_n(std::back_inserter(values), kTrials, [&] { return any_double(); });
  for (const double value : values) EXPECT_EQ(static_cast<double>(Exact(value).rounded()), value);
}

TEST_F(ExactNumbers, AgreeWithIntegerArithmetic) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const int64_t a = static_cast<int32_t>(random()), b = static_cast<int32_t>(random());
    EXPECT_EQ(parts(Exact(a)), parts(Exact(static_cast<double>(a))));
    EXPECT_EQ(parts(sum(Exact(a), Exact(b))), parts(Exact(a + b)));
    EXPECT_EQ(parts(Exact(a) * Exact(b)), parts(Exact(a * b)));
  }
  using Limits = std::numeric_limits<int64_t>;
  EXPECT_EQ(parts(sum(Exact(Limits::max()), Exact(Limits::min()))), parts(Exact(int64_t{-1})));
}

TEST_F(ExactNumbers, KeepNoTraceOfValuesTakenAwayInAnotherOrder) {
  std::vector<double> values(kTrials);
  std::generate(values.begin(), values.end(), [&] { return any_double(); });
  Exact total(0.1);
  for (const double value : values) total += Exact(value);
  std::shuffle(values.begin(), values.end(), random);
  for (const double value : values) total += Exact(-value);
  EXPECT_EQ(parts(total), parts(Exact(0.1)));
  EXPECT_TRUE(sum(total, Exact(-0.1)).zero());
}

TEST_F(ExactNumbers, MultiplyOverSums) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Exact a(any_double()), b(any_double()), c(any_double());
    EXPECT_EQ(parts(a * sum(b, c)), parts(sum(b * a, c * a)));
  }
}

// fma(a, b, -product) is exactly the rounding error of the product.
TEST_F(ExactNumbers, KeepTheBitsThatAProductOfDoublesLoses) {
  std::uniform_real_distribution<double> moderate(-1e9, 1e9);
  for (int trial = 0; trial < kTrials; ++trial) {
    const double a = moderate(random), b = moderate(random), product = a * b;
    EXPECT_EQ(parts(Exact(a) * Exact(b)), parts(sum(Exact(product), Exact(std::fma(a, b, -product)))));
  }
}

}  // namespace
}  // namespace ivm::algebra
