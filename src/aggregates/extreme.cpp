// The accumulator for min and max. The state is the extreme value, and a lower bound on the number of rows that have
// it. When that bound reaches zero the next value is unknown, and the group is read again.
#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {
namespace {

class Extreme : public Accumulator {
 public:
  explicit Extreme(const AccumulatorSpec& spec)
      : column_(spec.args[0]),
        codec_(spec.input->codec(column_)),
        sign_(spec.kind == algebra::Aggregate::Kind::kMax ? 1 : -1) {
    bytes = sizeof *this;
  }

  void add(rows::Row row, int64 weight) override {
    if (!row.nulls[column_]) add(row.values[column_], weight);
  }

  void add_subtotal(rows::Value subtotal, int64 /*count*/) override {
    if (!subtotal.null) add(subtotal.datum, 1);
  }

  void add(Datum value, int64 weight) {
    Best& best = weight > 0 ? added_ : removed_;
    const int order = best.copies == 0 ? 1 : rank(value, best.value);
    if (order > 0) {
      best.hold(codec_, value);
      bytes = sizeof *this + added_.image.capacity() + removed_.image.capacity();
      best.copies = std::abs(weight);
    } else if (order == 0 && (weight < 0 || identical(value, best.value))) {
      // A removed value counts if it is equal, even if its image differs. At worst the group is read again needlessly.
      best.copies += std::abs(weight);
    }
  }

  // Even a change that does not reach the extreme must lock the group, because another writer may be about to read the
  // group's rows again.
  bool idle() const override { return added_.copies == 0 && removed_.copies == 0; }

  rows::Value revise(Revision& group, rows::Value best) const override {
    int64 copies = group.exists ? std::max<int64>(rows::take<int64>(group.old_state), 1) : 0;
    if (added_.copies > 0) {
      const int order = best.null ? 1 : rank(added_.value, best.datum);
      if (order > 0) {
        best = {added_.value, false};
        copies = added_.copies;
      } else if (order == 0 && identical(added_.value, best.datum)) {
        copies += added_.copies;
      }
    }
    if (removed_.copies > 0 && (best.null || rank(removed_.value, best.datum) >= 0)) {
      copies -= removed_.copies;
      group.stale |= copies <= 0;
    }
    rows::append(group.new_state, group.stale ? 0 : copies);
    return best;
  }

 private:
  // The most extreme of the added values, or of the removed ones, and its number of rows.
  struct Best {
    // Keeps a copy that outlives the row.
    void hold(const rows::Codec& codec, Datum datum) {
      value = datum;
      if (const size_t size = codec.size(value)) {
        image.assign(DatumGetPointer(value), size);
        value = PointerGetDatum(image.data());
      }
    }
    Datum value = 0;
    int64 copies = 0;
    std::string image;
  };

  // Positive if `a` is more extreme than `b`, and zero if they are equal.
  int rank(Datum a, Datum b) const {
    const int order = codec_.compare(a, b);
    return order > 0 ? sign_ : order < 0 ? -sign_ : 0;
  }
  bool identical(Datum a, Datum b) const { return codec_.exact() || codec_.same(a, b, rows::Sameness::kImage); }

  size_t column_;
  const rows::Codec& codec_;
  int sign_;
  Best added_, removed_;
};

}  // namespace

std::unique_ptr<Accumulator> make_extreme(const AccumulatorSpec& spec) { return std::make_unique<Extreme>(spec); }

}  // namespace ivm::aggregates
