// Long addition and multiplication in base 2^32, with signed digits.
#include "algebra/exact.hpp"

#include <algorithm>
#include <cmath>

namespace ivm::algebra {
namespace {

constexpr int kDigitBits = 32;
__extension__ using Wide = __int128;

// Sets `number` from `count` digits, lowest first. `digit(i)` may exceed the range of a digit; the excess is carried.
template <class Digit>
void assign(Exact& number, int32_t exponent, size_t count, Digit digit) {
  std::vector<int32_t> digits;
  digits.reserve(count + 1);
  Wide carry = 0;
  for (size_t i = 0; i < count || carry != 0; ++i) {
    if (i < count) carry += digit(i);
    const auto low = static_cast<int32_t>(carry);
    carry = (carry - low) >> kDigitBits;
    if (low == 0 && digits.empty()) {
      ++exponent;
    } else {
      digits.push_back(low);
    }
  }
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  number.exponent = digits.empty() ? 0 : exponent;
  number.digits = std::move(digits);
}

Wide digit_at(const Exact& number, int64_t position) {
  const int64_t index = position - number.exponent;
  return index >= 0 && index < static_cast<int64_t>(number.digits.size()) ? number.digits[index] : 0;
}

}  // namespace

Exact::Exact(double finite) {
  constexpr int kMantissaBits = 53;
  int power = 0;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(finite, &power), kMantissaBits));
  power -= kMantissaBits;
  const int shift = power & (kDigitBits - 1);
  assign(*this, (power - shift) / kDigitBits, 1, [&](size_t) { return Wide{mantissa} * (Wide{1} << shift); });
}

Exact::Exact(int64_t integer) {
  assign(*this, 0, 1, [&](size_t) { return Wide{integer}; });
}

Exact& Exact::operator+=(const Exact& other) {
  if (zero()) return *this = other;
  if (other.zero()) return *this;
  const int64_t low = std::min(exponent, other.exponent);
  const int64_t high = std::max(exponent + static_cast<int64_t>(digits.size()),
                                other.exponent + static_cast<int64_t>(other.digits.size()));
  assign(*this, static_cast<int32_t>(low), high - low, [&](size_t i) {
    const int64_t position = low + static_cast<int64_t>(i);
    return digit_at(*this, position) + digit_at(other, position);
  });
  return *this;
}

Exact Exact::operator*(const Exact& other) const {
  Exact product;
  assign(product, exponent + other.exponent, digits.size() + other.digits.size(), [&](size_t position) {
    Wide sum = 0;
    for (size_t i = 0; i < digits.size() && i <= position; ++i) {
      if (position - i < other.digits.size()) sum += Wide{digits[i]} * other.digits[position - i];
    }
    return sum;
  });
  return product;
}

long double Exact::rounded() const {
  // Four digits hold more bits than any long double.
  const size_t skipped = digits.size() - std::min<size_t>(digits.size(), 4);
  long double result = 0;
  for (size_t i = digits.size(); i > skipped; --i) result = std::ldexp(result, kDigitBits) + digits[i - 1];
  return std::ldexp(result, kDigitBits * (exponent + static_cast<int>(skipped)));
}

}  // namespace ivm::algebra
