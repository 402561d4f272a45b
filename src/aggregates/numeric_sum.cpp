// The sum of numeric values. The server prints a sum with the largest scale among its values, so 1.5 + 1.25 is 2.75,
// and must be 1.5 again, not 1.50, when 1.25 is removed. The state therefore counts the values of each scale.
#include "aggregates/invertible.hpp"
#include "rows/decimal.hpp"

namespace ivm::aggregates {
namespace {

using rows::Wide;

Datum numeric_call(PGFunction function, Datum a, Datum b) {
  return pg::call(DirectFunctionCall2Coll, function, InvalidOid, a, b);
}

struct NumericSum {
  // The sum of the finite values, which is small + large.
  struct Total {
    // Adds `decimal` if it is given, and otherwise `value`.
    void add(const std::optional<rows::Decimal>& decimal, Datum value, int64 weight) {
      if (decimal && small.add(*decimal, weight)) return;
      if (decimal) value = decimal->numeric();
      value = numeric_call(numeric_mul, value, rows::Decimal{weight}.numeric());
      large = rows::contents(large.empty() ? value : numeric_call(numeric_add, rows::make_bytes(large), value));
    }
    void merge(std::string_view& in) {
      if (const auto size = rows::take<uint32>(in); size > 0) {
        const Datum value = rows::make_bytes(rows::take(in, size));
        add(rows::Decimal::of(value), value, 1);
      } else {
        const auto units = rows::take<Wide>(in);
        add(rows::Decimal{units, rows::take<uint8>(in)}, 0, 1);
      }
      for (auto count = rows::take<uint16>(in); count > 0; --count) {
        const auto scale = rows::take<uint16>(in);
        count_scale(scale, rows::take<int64>(in));
      }
    }
    void write(std::string& out) const {
      const std::optional<rows::Decimal> decimal = as_decimal();
      write(decimal, decimal ? "" : rows::contents(numeric()), out);
    }
    // A change may have more decimal places than its counts show, as from 1.25 to 1.35, so it must not be rounded.
    void save(std::string& out) const {
      if (large.empty() && small.scale <= PG_UINT8_MAX) return write(small, "", out);
      write(std::nullopt, rows::contents(unrounded()), out);
    }
    void write(const std::optional<rows::Decimal>& decimal, std::string_view digits, std::string& out) const {
      rows::append(out, static_cast<uint32>(digits.size()));
      out += digits;
      if (decimal) {
        rows::append(out, decimal->units);
        rows::append(out, static_cast<uint8>(decimal->scale));
      }
      rows::append(out, static_cast<uint16>(scales.size()));
      for (const auto& [scale, count] : scales) {
        rows::append(out, scale);
        rows::append(out, count);
      }
    }
    bool zero() const { return scales.empty() && large.empty() && small.units == 0; }
    size_t heap_bytes() const { return large.capacity() + scales.capacity() * sizeof scales[0]; }
    bool overdrawn() const {
      return std::any_of(scales.begin(), scales.end(), [](const auto& entry) { return entry.second < 0; });
    }
    void count_scale(uint16 scale, int64 weight) {
      auto place = std::find_if(scales.begin(), scales.end(), [&](const auto& entry) { return entry.first >= scale; });
      if (place == scales.end() || place->first != scale) place = scales.emplace(place, scale, 0);
      if ((place->second += weight) == 0) scales.erase(place);
    }
    int scale() const { return scales.empty() ? 0 : scales.back().first; }
    std::optional<rows::Decimal> as_decimal() const {
      rows::Decimal result = small;
      return large.empty() && scale() <= PG_UINT8_MAX && result.set_scale(scale()) ? std::optional(result)
                                                                                   : std::nullopt;
    }
    Datum numeric() const {
      if (const auto decimal = as_decimal()) return decimal->numeric();
      return numeric_call(numeric_round, unrounded(), Int32GetDatum(scale()));
    }
    Datum unrounded() const {
      return large.empty() ? small.numeric() : numeric_call(numeric_add, rows::make_bytes(large), small.numeric());
    }

    rows::Decimal small;  // takes every value that fits, which is the fast path
    std::string large;    // the bytes of a numeric with the sum of the rest; empty if there are none
    std::vector<std::pair<uint16, int64>> scales;  // each scale and its number of values, in ascending order
  };

  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) { add(row.values[spec.args[0]], weight, weight); }
  void add_subtotal(const AccumulatorSpec&, Datum subtotal, int64 count) { add(subtotal, 1, count); }
  // Adds number * times to the sum, and counts it as `count` values of the number's scale.
  void add(Datum number, int64 times, int64 count) {
    if (const std::optional<rows::Decimal> decimal = rows::Decimal::of(number)) {
      total.count_scale(decimal->scale, count);
      return total.add(decimal, 0, times);
    }
    Numeric value = pg::call([&] { return DatumGetNumeric(number); });
    const Datum datum = NumericGetDatum(value);
    if (numeric_is_nan(value) || numeric_is_inf(value)) {
      non_finite.add(DatumGetFloat8(pg::call(DirectFunctionCall1Coll, numeric_float8, InvalidOid, datum)), count);
      return;
    }
    total.count_scale(DatumGetInt32(pg::call(DirectFunctionCall1Coll, numeric_scale, InvalidOid, datum)), count);
    total.add(std::nullopt, datum, times);
  }
  Datum value(const AccumulatorSpec&, int64) const {
    return non_finite.zero()
               ? total.numeric()
               : pg::call(DirectFunctionCall1Coll, float8_numeric, InvalidOid, Float8GetDatum(non_finite.value()));
  }
  auto fields() { return std::tie(total, non_finite); }
  Total total;
  NonFiniteCounts non_finite;
};

}  // namespace

std::unique_ptr<Accumulator> make_numeric_sum(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<NumericSum>>(spec);
}

}  // namespace ivm::aggregates
