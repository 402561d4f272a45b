// Numeric values that fit a machine integer, which adds them many times faster than the server does.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

__extension__ using Wide = __int128;

// units / 10^scale, where the scale is the number of digits that the value prints after the point.
struct Decimal {
  Wide units = 0;
  int scale = 0;

  // No value if the number is too long, or is not finite.
  static std::optional<Decimal> of(Datum numeric);
  Datum numeric() const;
  // Adds `times` of another, or says that the sum would not fit and changes nothing.
  bool add(Decimal other, int64 times);
  // Digits that are dropped must be zeros. Says whether the result fits.
  bool set_scale(int wanted);
};

}  // namespace ivm::rows
