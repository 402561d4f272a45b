// Drops the part of a join's input delta that no step above could tell from no change: see plan/observed.hpp.
#pragma once

#include "operators/program.hpp"

namespace ivm::operators {

class UnseenChanges {
 public:
  UnseenChanges(Program& program, int position, size_t input);

  // A delta with the same effect, in which one row stands for all that look alike. Null if it has no effect.
  rows::Delta drop_from(Run& run, const rows::Delta& delta);

 private:
  bool is_plainly_seen(const rows::Rows& delta) const;
  rows::Delta merge_lookalikes(Run& run, const rows::Delta& delta);

  const bool may_raise_;
  rows::ShapePtr shape_;          // the input's columns, then the computed values
  std::vector<size_t> compared_;  // the observed ones among those
  query::Statement values_;
};

}  // namespace ivm::operators
