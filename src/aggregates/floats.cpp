// The aggregates of floating-point values: sums, and the co-moments from which variances and regressions are computed.
// Their state is kept without rounding, so removing a value restores exactly the state from before it was added.
#include "aggregates/invertible.hpp"
#include "algebra/exact.hpp"

namespace ivm::aggregates {
namespace {

using algebra::Exact;

struct ExactSum : Exact {
  void add(const Exact& value, int64 weight) { *this += weight == 1 ? value : value * Exact(weight); }
  // Whether a thousand such sums could overflow a real.
  bool is_large() const { return std::abs(rounded()) > std::numeric_limits<float>::max() / 1024; }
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
Float to_float(long double value, const char* what) {
  if (std::isinf(static_cast<Float>(value))) {
    pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
              std::string("the ") + what + " of a group is out of range for type " +
                  (std::is_same_v<Float, float> ? "real" : "double precision"),
              "Scale the aggregate's argument down in the view's query, or filter out its extreme values.");
  }
  return static_cast<Float>(value);
}

struct FloatSum {
  void add(const AccumulatorSpec& spec, rows::Row row, int64 weight) {
    const Datum datum = row.values[spec.args[0]];
    if (spec.argument_type == FLOAT8ARRAYOID) return add_products(datum, weight);
    const double value = spec.argument_type == FLOAT4OID ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
    if (!non_finite.add(value, weight)) sum.add(Exact(value), weight);
  }
  Datum value(const AccumulatorSpec& spec, int64) const {
    if (spec.result_type == FLOAT8ARRAYOID) return as_products();
    if (spec.result_type == FLOAT4OID)
      return Float4GetDatum(non_finite.zero() ? to_float<float>(sum.rounded(), "sum")
                                              : static_cast<float>(non_finite.value()));
    return Float8GetDatum(non_finite.zero() ? to_float<double>(sum.rounded(), "sum") : non_finite.value());
  }
  // A partial sum is an array with pairs of factors, so that it loses nothing: see optimize/aggregate_parts.hpp.
  void add_products(Datum datum, int64 weight) {
    const ArrayType* array = pg::call([&] { return DatumGetArrayTypeP(datum); });
    const std::span factors(reinterpret_cast<const double*>(ARR_DATA_PTR(array)),
                            ARR_NDIM(array) == 1 && !ARR_HASNULL(array) ? ARR_DIMS(array)[0] : 0);
    for (size_t i = 0; i + 1 < factors.size(); i += 2) {
      if (!non_finite.add(factors[i], weight)) sum.add(Exact(factors[i]) * Exact(factors[i + 1]), weight);
    }
  }
  // The place value of a digit may be out of the range of a double, so each factor takes half of it.
  Datum as_products() const {
    constexpr int kHalfDigit = 16;
    std::vector<Datum> factors;
    if (!non_finite.zero()) factors = {Float8GetDatum(non_finite.value()), Float8GetDatum(1)};
    for (int i = 0; non_finite.zero() && i < std::ssize(sum.digits); ++i) {
      const double half = std::ldexp(1.0, kHalfDigit * (sum.exponent + i));
      factors.insert(factors.end(), {Float8GetDatum(sum.digits[i] * half), Float8GetDatum(half)});
    }
    return PointerGetDatum(pg::call(construct_array, factors.data(), static_cast<int>(factors.size()), Oid{FLOAT8OID},
                                    static_cast<int>(sizeof(double)), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
  }
  bool is_large(const AccumulatorSpec&) const { return sum.is_large(); }
  auto fields() { return std::tie(sum, non_finite); }
  ExactSum sum;
  NonFiniteCounts non_finite;
};

// The co-moment is (n * sum(xy) - sum(x) * sum(y)) / n. It is computed exactly, because in floating point that
// difference could lose every digit.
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
    return Float8GetDatum(to_float<double>(scaled.rounded() / count, "variance or covariance"));
  }
  bool is_large(const AccumulatorSpec&) const { return x.is_large() || y.is_large() || xy.is_large(); }
  auto fields() { return std::tie(x, y, xy, undefined); }
  ExactSum x, y, xy;
  Counters<int64, 1> undefined;  // the rows in which x or y is not finite
};

}  // namespace

std::unique_ptr<Accumulator> make_float_sum(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<FloatSum>>(spec);
}

std::unique_ptr<Accumulator> make_comoment(const AccumulatorSpec& spec) {
  return std::make_unique<Invertible<Comoment>>(spec);
}

}  // namespace ivm::aggregates
