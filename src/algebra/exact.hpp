// Sums and products of doubles without rounding, so that taking a value away again leaves no trace.
#pragma once

#include <cstdint>
#include <vector>

namespace ivm::algebra {

// The number sum(digits[i] * 2^(32 * (exponent + i))). Digits are in [-2^31, 2^31), and neither end is zero.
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
