// The lag of a view or a mirror: an interval in SQL, and a number of microseconds in the code.
#pragma once

#include "rows/results.hpp"

namespace ivm::rows {

inline constexpr int64 kLongestLag = 1'000'000'000'000'000;  // about thirty years

// Returns nothing for an interval that is negative or longer than kLongestLag.
inline std::optional<int64> lag_in(const Interval& span) {
  const double microseconds =
      static_cast<double>(span.time) + (span.day + static_cast<double>(span.month) * DAYS_PER_MONTH) * USECS_PER_DAY;
  if (microseconds < 0 || microseconds > static_cast<double>(kLongestLag)) return std::nullopt;
  return static_cast<int64>(microseconds);
}

inline Value lag_value(std::optional<int64> microseconds) {
  if (!microseconds) return {};
  auto* value = pg::allocate<Interval>();
  value->time = *microseconds;
  return {PointerGetDatum(value), false};
}

}  // namespace ivm::rows
