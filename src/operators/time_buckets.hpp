// The buckets of key locks for a conflict by time range (plan::Conflict::by_time_range). It needs no server.
//
// Time is cut into slices of three sizes: about a second, two minutes and five hours. A writer locks the three slices
// that hold its row's time. A tick locks the slices that its bound passes, of the smallest size of which that takes
// only a few. So the two share a lock if the bound passes the row, and seldom otherwise.
#pragma once

#include <array>

#include "operators/lock_modes.hpp"

namespace ivm::operators {

// A slice has the times, in microseconds, that agree in all but this many low bits.
inline constexpr std::array<unsigned, 3> kSliceBits{20, 27, 34};

inline uint16_t bucket_of_slice(int64_t slice, unsigned bits) {
  // The ten high bits of a product with the golden ratio spread consecutive numbers evenly.
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return static_cast<uint16_t>(((static_cast<uint64_t>(slice) + (uint64_t{bits} << 48U)) * kGoldenRatio) >> 54U);
}

inline void touch_time(TouchedBuckets& side, int64_t time) {
  for (const unsigned bits : kSliceBits) side.add(bucket_of_slice(time >> bits, bits));
}

inline void touch_time_range(TouchedBuckets& side, int64_t one, int64_t other) {
  constexpr int64_t kFewSlices = 12;
  const int64_t first = std::min(one, other), last = std::max(one, other);
  const unsigned bits = *std::find_if(kSliceBits.begin(), kSliceBits.end() - 1,
                                      [&](unsigned own) { return (last >> own) - (first >> own) < kFewSlices; });
  for (int64_t slice = first >> bits; slice <= last >> bits && !side.all; ++slice)
    side.add(bucket_of_slice(slice, bits));
}

}  // namespace ivm::operators
