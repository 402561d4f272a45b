// Aggregates with an inverse: their state is a sum, to which a removed row is added with a negative weight.
#include "aggregates/accumulators.hpp"

#include "algebra/exact.hpp"
#include "rows/decimal.hpp"

namespace ivm::aggregates {
using algebra::Exact;
using Kind = algebra::Aggregate::Kind;

namespace {

using rows::Wide;

[[noreturn]] void out_of_range(const std::string& type) {
  pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, type + " out of range");
}

template <class Narrow>
Narrow narrow(Wide value, const char* type) {
  if (value < std::numeric_limits<Narrow>::min() || value > std::numeric_limits<Narrow>::max()) out_of_range(type);
  return static_cast<Narrow>(value);
}

Datum numeric_call(PGFunction function, Datum a, Datum b) {
  return pg::call(DirectFunctionCall2Coll, function, InvalidOid, a, b);
}

int64 integer_of(Datum value, Oid type) {
  return type == INT2OID ? DatumGetInt16(value) : type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}

// A fixed number of integers.
template <class Integer, size_t N>
struct Counters : std::array<Integer, N> {
  Counters() : std::array<Integer, N>{} {}
  void merge(std::string_view& in) {
    for (Integer& counter : *this) counter += rows::take<Integer>(in);
  }
  void write(std::string& out) const { rows::append(out, *this); }
  bool zero() const {
    return std::all_of(this->begin(), this->end(), [](Integer counter) { return counter == 0; });
  }
};

// How many values are NaN or infinite.
struct Specials : Counters<int64, 3> {
  bool add(double value, int64 weight) {
    if (!std::isfinite(value)) (*this)[std::isnan(value) ? 0 : value > 0 ? 1 : 2] += weight;
    return !std::isfinite(value);
  }
  bool overdrawn() const { return *std::min_element(begin(), end()) < 0; }
  double value() const {
    if ((*this)[0] > 0 || ((*this)[1] > 0 && (*this)[2] > 0)) return NAN;
    return (*this)[1] > 0 ? INFINITY : -INFINITY;
  }
};

struct ExactSum : Exact {
  void add(const Exact& value, int64 weight) { *this += weight == 1 ? value : value * Exact(weight); }
  size_t heap_bytes() const { return digits.capacity() * sizeof digits[0]; }
  void merge(std::string_view& in) {
    Exact stored;
    stored.exponent = rows::take<int32>(in);
    for (auto count = rows::take<uint16>(in); count > 0; --count) stored.digits.push_back(rows::take<int32>(in));
    *this += stored;
  }
  void write(std::string& out) const {
    rows::append(out, exponent);
    rows::append(out, static_cast<uint16>(digits.size()));
    for (const int32 digit : digits) rows::append(out, digit);
  }
};

template <class Float>
Float finite(long double value) {
  if (std::isinf(static_cast<Float>(value)))
    pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow");
  return static_cast<Float>(value);
}

// Each state below has add() for a row without NULLs, value() for a count above zero, and parts(), which lists its
// members for merging, writing and testing for zero.

struct Count {
  void add(const AccumulatorSpec&, rows::Row, int64) {}
  static Datum value(const AccumulatorSpec& spec, int64 count) {
    return spec.kind == Kind::kCount ? Int64GetDatum(count) : BoolGetDatum(count > 0);
  }
  void add_subtotal(const AccumulatorSpec&, Datum, int64) {}
  static auto parts() { return std::tie(); }
};

struct IntegerSum {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    sum[0] += static_cast<Wide>(integer_of(row.values[spec.args[0]], spec.argument_type)) * weight;
  }
  void add_subtotal(const AccumulatorSpec& spec, Datum subtotal, int64) {
    sum[0] += spec.result_type == NUMERICOID ? rows::Decimal::of(subtotal).value().units : DatumGetInt64(subtotal);
  }
  Datum value(const AccumulatorSpec& spec, int64) const {
    if (spec.result_type == NUMERICOID) return rows::Decimal{sum[0]}.numeric();
    return Int64GetDatum(narrow<int64>(sum[0], spec.result_type == INT8OID ? "bigint" : "money"));
  }
  auto parts() { return std::tie(sum); }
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
    if (specials.add(is(kInfinite) ? INFINITY : is(kMinusInfinite) ? -INFINITY : 0, weight)) return;
    sums[0] += static_cast<Wide>(value.time) * weight;
    sums[1] += static_cast<Wide>(value.day) * weight;
    sums[2] += static_cast<Wide>(value.month) * weight;
  }
  Datum value(const AccumulatorSpec&, int64) const {
    auto* result = pg::allocate<Interval>();
    if (specials.zero()) {
      *result = {narrow<int64>(sums[0], "interval"), narrow<int32>(sums[1], "interval"),
                 narrow<int32>(sums[2], "interval")};
    } else {
      if (std::isnan(specials.value())) out_of_range("interval");
      *result = specials.value() > 0 ? kInfinite : kMinusInfinite;
    }
    return PointerGetDatum(result);
  }
  auto parts() { return std::tie(sums, specials); }
  Counters<Wide, 3> sums;
  Specials specials;
};

struct FloatSum {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const Datum datum = row.values[spec.args[0]];
    const double value = spec.argument_type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
    if (!specials.add(value, weight)) sum.add(Exact(value), weight);
  }
  Datum value(const AccumulatorSpec& spec, int64) const {
    if (spec.result_type == FLOAT4OID)
      return Float4GetDatum(specials.zero() ? finite<float>(sum.rounded()) : static_cast<float>(specials.value()));
    return Float8GetDatum(specials.zero() ? finite<double>(sum.rounded()) : specials.value());
  }
  auto parts() { return std::tie(sum, specials); }
  ExactSum sum;
  Specials specials;
};

// (n * sum(xy) - sum(x) * sum(y)) / n. In floating point that difference would lose every digit.
struct Comoment {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const double a = DatumGetFloat8(row.values[spec.args[0]]), b = DatumGetFloat8(row.values[spec.args[1]]);
    if (!std::isfinite(a) || !std::isfinite(b)) {
      undefined[0] += weight;
      return;
    }
    x.add(Exact(a), weight);
    y.add(Exact(b), weight);
    xy.add(Exact(a) * Exact(b), weight);
  }
  Datum value(const AccumulatorSpec&, int64 count) const {
    if (!undefined.zero()) return Float8GetDatum(NAN);
    Exact scaled = xy * Exact(count);
    scaled += x * y * Exact(int64{-1});
    return Float8GetDatum(finite<double>(scaled.rounded() / count));
  }
  auto parts() { return std::tie(x, y, xy, undefined); }
  ExactSum x, y, xy;
  Counters<int64, 1> undefined;
};

template <size_t Bits>
struct BitCounts {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const auto bits = static_cast<uint64>(integer_of(row.values[spec.args[0]], spec.argument_type));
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
  auto parts() { return std::tie(ones); }
  Counters<int64, Bits> ones;
};

// A sum has the scale of its finest value, so the values are counted by scale.
struct NumericSum {
  // The sum of `small`, and of `large` for whatever has not fitted that.
  struct Total {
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
      const std::optional<rows::Decimal> decimal = fitted();
      const std::string_view digits = decimal ? "" : rows::contents(numeric());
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
    std::optional<rows::Decimal> fitted() const {
      rows::Decimal result = small;
      return large.empty() && scale() <= PG_UINT8_MAX && result.set_scale(scale()) ? std::optional(result)
                                                                                   : std::nullopt;
    }
    Datum numeric() const {
      if (const auto decimal = fitted()) return decimal->numeric();
      const Datum sum =
          large.empty() ? small.numeric() : numeric_call(numeric_add, rows::make_bytes(large), small.numeric());
      return numeric_call(numeric_round, sum, Int32GetDatum(scale()));
    }

    rows::Decimal small;
    std::string large;
    std::vector<std::pair<uint16, int64>> scales;  // in order
  };

  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) { add(row.values[spec.args[0]], weight, weight); }
  void add_subtotal(const AccumulatorSpec&, Datum subtotal, int64 count) { add(subtotal, 1, count); }
  // Adds `times` of a number that stands for `count` values of its scale.
  void add(Datum number, int64 times, int64 count) {
    if (const std::optional<rows::Decimal> decimal = rows::Decimal::of(number)) {
      total.count_scale(decimal->scale, count);
      return total.add(decimal, 0, times);
    }
    Numeric value = pg::call([&] { return DatumGetNumeric(number); });
    const Datum datum = NumericGetDatum(value);
    if (numeric_is_nan(value) || numeric_is_inf(value)) {
      specials.add(DatumGetFloat8(pg::call(DirectFunctionCall1Coll, numeric_float8, InvalidOid, datum)), count);
      return;
    }
    total.count_scale(DatumGetInt32(pg::call(DirectFunctionCall1Coll, numeric_scale, InvalidOid, datum)), count);
    total.add(std::nullopt, datum, times);
  }
  Datum value(const AccumulatorSpec&, int64) const {
    return specials.zero()
               ? total.numeric()
               : pg::call(DirectFunctionCall1Coll, float8_numeric, InvalidOid, Float8GetDatum(specials.value()));
  }
  auto parts() { return std::tie(total, specials); }
  Total total;
  Specials specials;
};

template <class Part>
bool is_overdrawn(const Part& part) {
  if constexpr (requires { part.overdrawn(); }) return part.overdrawn();
  return false;
}

template <class Part>
size_t heap_bytes(const Part& part) {
  if constexpr (requires { part.heap_bytes(); }) return part.heap_bytes();
  return 0;
}

template <class State>
class Invertible : public Accumulator {
 public:
  explicit Invertible(const AccumulatorSpec& spec) : spec_(spec) { bytes = sizeof *this; }

  void add(rows::Row row, int64 weight) override {
    for (const size_t arg : spec_.args) {
      if (row.nulls[arg]) return;
    }
    count_ += weight;
    state_.add(spec_, row, weight);
    measure();
  }

  void add_subtotal(rows::Value subtotal, int64 count) override {
    if constexpr (requires { state_.add_subtotal(spec_, subtotal.datum, count); }) {
      count_ += count;
      if (count > 0) state_.add_subtotal(spec_, subtotal.datum, count);
      measure();
    }
  }

  bool idle() const override {
    return count_ == 0 && std::apply([](const auto&... part) { return (part.zero() && ...); }, state_.parts());
  }

  rows::Value revise(Revision& group, rows::Value /*stored*/) const override {
    State state = state_;
    int64 count = count_;
    if (group.exists) {
      count += rows::take<int64>(group.old_state);
      std::apply([&](auto&... part) { (part.merge(group.old_state), ...); }, state.parts());
    }
    rows::append(group.new_state, count);
    std::apply([&](auto&... part) { (part.write(group.new_state), ...); }, state.parts());
    group.overdrawn |=
        count < 0 || std::apply([](const auto&... part) { return (is_overdrawn(part) || ...); }, state.parts());
    if (group.overdrawn) return {};
    if (count == 0 && !std::is_same_v<State, Count>) return {};
    return {state.value(spec_, count), false};
  }

 private:
  void measure() {
    bytes =
        std::apply([](const auto&... part) { return (sizeof(Invertible) + ... + heap_bytes(part)); }, state_.parts());
  }

  const AccumulatorSpec& spec_;
  int64 count_ = 0;
  mutable State state_;  // parts() is not const
};

class Holistic : public Accumulator {
 public:
  void add(rows::Row /*row*/, int64 /*weight*/) override {}
  bool idle() const override { return false; }
  rows::Value revise(Revision& group, rows::Value /*stored*/) const override {
    group.stale = true;
    return {};
  }
};

}  // namespace

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorSpec& spec) {
  switch (spec.kind) {
    case Kind::kCount:
    case Kind::kExists:
      return std::make_unique<Invertible<Count>>(spec);
    case Kind::kIntegerSum:
      return std::make_unique<Invertible<IntegerSum>>(spec);
    case Kind::kNumericSum:
      return std::make_unique<Invertible<NumericSum>>(spec);
    case Kind::kIntervalSum:
      return std::make_unique<Invertible<IntervalSum>>(spec);
    case Kind::kFloatSum:
      return std::make_unique<Invertible<FloatSum>>(spec);
    case Kind::kComoment:
      return std::make_unique<Invertible<Comoment>>(spec);
    case Kind::kBitAnd:
    case Kind::kBitOr:
    case Kind::kBitXor:
      if (spec.argument_type == INT2OID) return std::make_unique<Invertible<BitCounts<16>>>(spec);
      if (spec.argument_type == INT4OID) return std::make_unique<Invertible<BitCounts<32>>>(spec);
      return std::make_unique<Invertible<BitCounts<64>>>(spec);
    case Kind::kSketch:
    case Kind::kSketchMerge:
      return make_sketches(spec);
    case Kind::kMin:
    case Kind::kMax:
      return make_extreme(spec);
    default:
      return std::make_unique<Holistic>();
  }
}

}  // namespace ivm::aggregates
