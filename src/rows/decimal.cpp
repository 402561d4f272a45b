// Decimal::of reads the on-disk form of numeric directly: a header word, then digits in base 10,000. The server cannot
// change that form, because pg_upgrade keeps data files.
#include "rows/decimal.hpp"

namespace ivm::rows {
namespace {

constexpr int kMostDigits = 38, kDigitsPerWord = 4, kWordBase = 10'000;

constexpr auto kPowers = [] {
  std::array<Wide, kMostDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

Datum call_numeric(PGFunction function, Datum a, Datum b) {
  return pg::call(DirectFunctionCall2Coll, function, InvalidOid, a, b);
}

Datum scaled_numeric(int64 units, int scale) {
  return NumericGetDatum(scale == 0 ? pg::call(int64_to_numeric, units)
                                    : pg::call(int64_div_fast_to_numeric, units, scale));
}

}  // namespace

std::optional<Decimal> Decimal::of(Datum numeric) {
  // The short header: the bits 10, the sign, six bits of scale, and seven of the first word's signed exponent.
  std::string_view bytes = contents(numeric);
  const auto header = take<uint16>(bytes);
  const auto words = static_cast<int>(bytes.size() / sizeof(int16));
  if (header >> 14U != 2 || words * kDigitsPerWord > kMostDigits) return std::nullopt;
  const int exponent = static_cast<int>(header & 0x3fU) - static_cast<int>(header & 0x40U);
  Decimal result{0, (words - 1 - exponent) * kDigitsPerWord};
  for (const char* at = bytes.data(); at != bytes.data() + bytes.size(); at += sizeof(int16)) {
    int16 word = 0;
    memcpy(&word, at, sizeof word);
    result.units = result.units * kWordBase + word;
  }
  if ((header & 0x2000U) != 0) result.units = -result.units;
  return result.set_scale(static_cast<int>((header >> 7U) & 0x3fU)) ? std::optional(result) : std::nullopt;
}

Datum Decimal::numeric() const {
  constexpr int kChunk = 18;
  if (units == static_cast<int64>(units)) return scaled_numeric(static_cast<int64>(units), scale);
  const Datum high = call_numeric(numeric_mul, Decimal{units / kPowers[kChunk], scale}.numeric(),
                                  scaled_numeric(static_cast<int64>(kPowers[kChunk]), 0));
  return call_numeric(numeric_add, high, scaled_numeric(static_cast<int64>(units % kPowers[kChunk]), scale));
}

bool Decimal::set_scale(int wanted) {
  const int more = wanted - scale;
  if (more != 0 && units != 0) {
    Wide result = 0;
    if (std::abs(more) > kMostDigits || (more > 0 && __builtin_mul_overflow(units, kPowers[more], &result)))
      return false;
    // Dividing 64 bits is much faster.
    if (more < 0 && -more < kDigitsPerWord && units == static_cast<int64>(units)) {
      result = static_cast<int64>(units) / static_cast<int64>(kPowers[-more]);
    } else if (more < 0) {
      result = units / kPowers[-more];
    }
    units = result;
  }
  scale = wanted;
  return true;
}

bool Decimal::add(Decimal other, int64 times) {
  Decimal sum = *this;
  if (!(scale < other.scale ? sum.set_scale(other.scale) : other.set_scale(scale))) return false;
  if (times != 1 && __builtin_mul_overflow(other.units, times, &other.units)) return false;
  if (__builtin_add_overflow(sum.units, other.units, &sum.units)) return false;
  *this = sum;
  return true;
}

}  // namespace ivm::rows
