// The base of the accumulators that cannot sum a change up until they have the group's stored state. They keep the
// arguments of the changed rows, which spill to disk at work_mem.
#pragma once

#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {

class Buffering : public Accumulator {
 public:
  explicit Buffering(const AccumulatorSpec& spec) : spec_(spec) { bytes = sizeof *this; }

  bool idle() const override { return changed_ == nullptr; }

 protected:
  // Keeps the row's values for the columns of AccumulatorSpec::arguments.
  void keep(rows::Row row, int64 weight);

  const AccumulatorSpec& spec_;
  rows::Delta changed_;
};

}  // namespace ivm::aggregates
