// The aggregates whose state is a few integers: count, the sums of integers, money and intervals, and the bit
// aggregates.
#include "pg/integers.hpp"
#include "aggregates/invertible.hpp"
#include "rows/decimal.hpp"

namespace ivm::aggregates {
namespace {

using Kind = algebra::Aggregate::Kind;
using rows::Wide;

[[noreturn]] void report_sum_out_of_range(Oid type) {
  pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
            std::string("the sum of a group is out of range for type ") + pg::call(format_type_be, type),
            type == INTERVALOID ? "Aggregate extract(epoch FROM ...) of the intervals in the view's query."
                                : "Cast the aggregate's argument to numeric in the view's query.");
}

template <class Narrow>
Narrow narrow(Wide value, Oid type) {
  if (value < std::numeric_limits<Narrow>::min() || value > std::numeric_limits<Narrow>::max())
    report_sum_out_of_range(type);
  return static_cast<Narrow>(value);
}

// Whether a thousand such values could overflow the type.
template <class Narrow>
bool is_large_for(Wide value) {
  constexpr Narrow kMost = std::numeric_limits<Narrow>::max() / 1024;
  return value > kMost || value < -kMost;
}

// Invertible counts the rows itself, so this has no fields.
struct Count {
  [[maybe_unused]] static constexpr bool kHasValueWhenEmpty = true;

  void add(const AccumulatorSpec&, rows::Row, int64) {}
  static Datum value(const AccumulatorSpec& spec, int64 count) {
    return spec.kind == Kind::kCount ? Int64GetDatum(count) : BoolGetDatum(count > 0);
  }
  void add_subtotal(const AccumulatorSpec&, Datum, int64) {}
  static auto fields() { return std::tie(); }
};

struct IntegerSum {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    sum[0] += static_cast<Wide>(pg::integer_of(row.values[spec.args[0]], spec.argument_type)) * weight;
  }
  void add_subtotal(const AccumulatorSpec& spec, Datum subtotal, int64) {
    sum[0] += spec.result_type == NUMERICOID ? rows::Decimal::of(subtotal).value().units : DatumGetInt64(subtotal);
  }
  Datum value(const AccumulatorSpec& spec, int64) const {
    if (spec.result_type == NUMERICOID) return rows::Decimal{sum[0]}.numeric();
    return Int64GetDatum(narrow<int64>(sum[0], spec.result_type));
  }
  bool is_large(const AccumulatorSpec& spec) const {
    return spec.result_type != NUMERICOID && is_large_for<int64>(sum[0]);
  }
  auto fields() { return std::tie(sum); }
  Counters<Wide, 1> sum;
};

struct IntervalSum {
  // From PostgreSQL 17 an interval whose fields are all at one extreme is infinite.
  static constexpr Interval kInfinite{PG_INT64_MAX, PG_INT32_MAX, PG_INT32_MAX},
      kMinusInfinite{PG_INT64_MIN, PG_INT32_MIN, PG_INT32_MIN};

  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const Interval& value = *DatumGetIntervalP(row.values[spec.args[0]]);
    const auto is = [&](const Interval& other) {
      return PG_VERSION_NUM >= 170000 && memcmp(&value, &other, sizeof value) == 0;
    };
    if (non_finite.add(is(kInfinite) ? INFINITY : is(kMinusInfinite) ? -INFINITY : 0, weight)) return;
    sums[0] += static_cast<Wide>(value.time) * weight;
    sums[1] += static_cast<Wide>(value.day) * weight;
    sums[2] += static_cast<Wide>(value.month) * weight;
  }
  Datum value(const AccumulatorSpec&, int64) const {
    auto* result = pg::allocate<Interval>();
    if (non_finite.zero()) {
      *result = {narrow<int64>(sums[0], INTERVALOID), narrow<int32>(sums[1], INTERVALOID),
                 narrow<int32>(sums[2], INTERVALOID)};
    } else {
      if (std::isnan(non_finite.value())) {
        pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
                  "interval out of range: a group has both infinity and -infinity to sum",
                  "Leave infinite intervals out of the aggregate with FILTER (WHERE isfinite(...)).");
      }
      *result = non_finite.value() > 0 ? kInfinite : kMinusInfinite;
    }
    return PointerGetDatum(result);
  }
  bool is_large(const AccumulatorSpec&) const {
    return !non_finite.zero() || is_large_for<int64>(sums[0]) || is_large_for<int32>(sums[1]) ||
           is_large_for<int32>(sums[2]);
  }
  auto fields() { return std::tie(sums, non_finite); }
  Counters<Wide, 3> sums;
  NonFiniteCounts non_finite;
};

// For bit_and, bit_or and bit_xor: how many of the values have each bit set.
template <size_t Bits>
struct BitCounts {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const auto bits = static_cast<uint64>(pg::integer_of(row.values[spec.args[0]], spec.argument_type));
    for (size_t bit = 0; bit < Bits; ++bit) ones[bit] += ((bits >> bit) & 1U) != 0 ? weight : 0;
  }
  Datum value(const AccumulatorSpec& spec, int64 count) const {
    uint64 bits = 0;
    for (size_t bit = 0; bit < Bits; ++bit) {
      const bool set = spec.kind == Kind::kBitAnd  ? ones[bit] == count
                       : spec.kind == Kind::kBitOr ? ones[bit] > 0
                                                   : ones[bit] % 2 != 0;
      bits |= static_cast<uint64>(set) << bit;
    }
    return Bits == 16   ? Int16GetDatum(static_cast<int16>(bits))
           : Bits == 32 ? Int32GetDatum(static_cast<int32>(bits))
                        : Datum{bits};
  }
  auto fields() { return std::tie(ones); }
  Counters<int64, Bits> ones;
};

}  // namespace

std::unique_ptr<Accumulator> make_count(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<Count>>(spec);
}

std::unique_ptr<Accumulator> make_integer_sum(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<IntegerSum>>(spec);
}

std::unique_ptr<Accumulator> make_interval_sum(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<IntervalSum>>(spec);
}

std::unique_ptr<Accumulator> make_bit_counts(const AccumulatorSpec& spec) {
  if (spec.argument_type == INT2OID) return std::make_unique<Invertible<BitCounts<16>>>(spec);
  if (spec.argument_type == INT4OID) return std::make_unique<Invertible<BitCounts<32>>>(spec);
  return std::make_unique<Invertible<BitCounts<64>>>(spec);
}

}  // namespace ivm::aggregates
