// Chooses the accumulator for each kind of aggregate.
#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {
namespace {

// For an aggregate that keeps no state. A changed row that passes its filter makes the group stale, so that its rows
// are read again.
class Holistic : public Accumulator {
 public:
  explicit Holistic(const AccumulatorSpec& spec) : spec_(spec) {}

  void add(rows::Row row, int64 /*weight*/) override { changed_ |= spec_.passes_filter(row); }
  bool idle() const override { return !changed_; }
  rows::Value revise(Revision& group, rows::Value stored) const override {
    group.stale |= changed_ || !group.exists;
    return group.stale ? rows::Value() : stored;
  }

 private:
  const AccumulatorSpec& spec_;
  bool changed_ = false;
};

}  // namespace

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorSpec& spec) {
  using Kind = algebra::Aggregate::Kind;
  switch (spec.kind) {
    case Kind::kCount:
    case Kind::kExists:
      return make_count(spec);
    case Kind::kIntegerSum:
      return make_integer_sum(spec);
    case Kind::kNumericSum:
      return make_numeric_sum(spec);
    case Kind::kIntervalSum:
      return make_interval_sum(spec);
    case Kind::kFloatSum:
      return make_float_sum(spec);
    case Kind::kComoment:
      return make_comoment(spec);
    case Kind::kBitAnd:
    case Kind::kBitOr:
    case Kind::kBitXor:
      return make_bit_counts(spec);
    case Kind::kSketch:
    case Kind::kSketchMerge:
      return make_sketches(spec);
    case Kind::kMin:
    case Kind::kMax:
      return make_extreme(spec);
    case Kind::kSole:
      return make_sole(spec);
    case Kind::kPercentile:
      return make_percentile(spec);
    case Kind::kFold:
    case Kind::kPartialFold:
      return make_fold(spec);
    case Kind::kHolistic:
      return std::make_unique<Holistic>(spec);
  }
  throw std::logic_error("unknown kind of aggregate");
}

}  // namespace ivm::aggregates
