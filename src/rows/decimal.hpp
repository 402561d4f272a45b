// Holds a numeric value in a 128-bit integer, if it fits. Adding these is many times faster than the server's
// numeric_add.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

__extension__ using Wide = __int128;

// The number units / 10^scale, where the scale is the number of digits that the value prints after the point.
struct Decimal {
  Wide units = 0;
  int scale = 0;

  // No value if the number is too long, or is not finite.
  static std::optional<Decimal> of(Datum numeric);
  Datum numeric() const;
  // Adds other * times. If the sum would not fit, returns false and changes nothing.
  bool add(Decimal other, int64 times);
  // Changes the scale and keeps the value, so any digits that are dropped must be zeros. Returns false if it would not
  // fit.
  bool set_scale(int wanted);
};

}  // namespace ivm::rows
