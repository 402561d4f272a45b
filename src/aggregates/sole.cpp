// The accumulator that merges the branches of a split Reduce (optimize/aggregates.hpp). At most one row of a group has
// a value in its column, so a change removes that value, adds another, or does both.
#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {
namespace {

class Sole : public Accumulator {
 public:
  explicit Sole(const AccumulatorSpec& spec) : column_(spec.args[0]), codec_(spec.input->codec(column_)) {
    bytes = sizeof *this;
  }

  void add(rows::Row row, int64 weight) override {
    if (row.nulls[column_]) return;
    (weight > 0 ? added_ : removed_) += std::abs(weight);
    if (weight < 0) return;
    image_.clear();
    codec_.write(row[column_], image_);
    bytes = sizeof *this + image_.capacity();
  }

  bool idle() const override { return added_ == 0 && removed_ == 0; }

  rows::Value revise(Revision& group, rows::Value stored) const override {
    if (idle()) return stored;
    group.overdrawn |= added_ > 1 || removed_ != (stored.null ? 0 : 1);
    std::string_view image = image_;
    return added_ > 0 ? codec_.read(image) : rows::Value();
  }

 private:
  size_t column_;
  const rows::Codec& codec_;
  int64 added_ = 0, removed_ = 0;
  std::string image_;  // of the added value
};

}  // namespace

std::unique_ptr<Accumulator> make_sole(const AccumulatorSpec& spec) { return std::make_unique<Sole>(spec); }

}  // namespace ivm::aggregates
