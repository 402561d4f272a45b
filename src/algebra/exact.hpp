// Sums and products of doubles without rounding. Subtracting a value that was added earlier restores the exact sum, so
// a maintained sum of floats does not drift.
#pragma once

#include <cstdint>
#include <vector>

namespace ivm::algebra {

// The number sum(digits[i] * 2^(32 * (exponent + i))). Digits are in [-2^31, 2^31), and neither the first nor the last
// is zero, so each number has one representation.
struct Exact {
  Exact() = default;
  explicit Exact(double finite);
  explicit Exact(int64_t integer);

  Exact& operator+=(const Exact& other);
  Exact operator*(const Exact& other) const;
  bool zero() const { return digits.empty(); }
  long double rounded() const;

  int32_t exponent = 0;
  std::vector<int32_t> digits;
};

}  // namespace ivm::algebra
