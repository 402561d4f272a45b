// Tells how a threshold has moved, from the delta of the input that has its bounds: see optimize/thresholds.hpp.
#pragma once

#include "operators/run.hpp"
#include "query/statement.hpp"

namespace ivm::operators {

class Program;

class MovingThreshold {
 public:
  struct Move {
    enum class Kind {
      kNone,   // the delta changes no bound, so the join can ignore it
      kMoved,  // it replaces one set of bounds by another, for some key if there are keys
      kOther,  // it needs the ordinary rule of a join
    };
    Kind kind;
    rows::Delta argument = {};  // for kMoved: see render::move_argument
  };

  MovingThreshold(const Program& program, int position, const optimize::Threshold& threshold);
  Move find_move(Run& run, const rows::Delta& delta);
  const rows::ShapePtr& argument_shape() const { return argument_; }

 private:
  std::optional<rows::Delta> bounds_of(Run& run, const rows::Delta& delta);
  bool has_several_bounds(Run& run, const rows::Delta& delta);
  bool add_move(const rows::Group& group, rows::Rows& argument) const;

  const bool may_raise_;
  const size_t tests_, keys_;
  rows::Grouping by_key_{.hashed = {}, .hash_by = rows::Sameness::kEquality, .compared = {}};
  rows::ShapePtr bounds_, argument_;  // the first has the values() of the threshold
  std::vector<size_t> columns_;       // of those in the delta, if they need no query
  std::optional<query::Statement> query_;
  std::optional<query::Statement> several_;  // set if the ordinary rule may read fewer rows than a move crosses
};

}  // namespace ivm::operators
