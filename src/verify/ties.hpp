// The orders in which a call may see the rows of one group or partition, and a way to try them out.
#pragma once

#include "verify/evaluator.hpp"

namespace ivm::verify {

// An order of a group's rows: the number of the row at each position.
using Sequence = std::vector<size_t>;

class Ties {
 public:
  // Positions whose rows tie with each other, and so may come in any order.
  struct Run {
    size_t begin, end;
    size_t size() const { return end - begin; }
  };
  struct Member {
    int64 rank;         // by the call's ORDER BY
    std::string image;  // rows with the same image are interchangeable
  };

  explicit Ties(const std::vector<Member>& members);

  // Whether any rows tie that are not interchangeable.
  bool matter() const { return matter_; }
  const std::vector<Run>& runs() const { return runs_; }
  const Run& run_at(size_t position) const;

  // Two opposite orders, with the rows of each run sorted by their images, up and down.
  const Sequence& forward() const { return forward_; }
  Sequence backward() const;

  // Whether there are so few orders that any_order can try them all.
  bool are_few() const;
  bool any_order(pg::Callback<bool(const Sequence&)> test) const;

 private:
  Sequence forward_;
  std::vector<Run> runs_;
  bool matter_ = false;
};

// A query over rows that are handed to it in a chosen order.
class Trial {
 public:
  // `select` reads the rows from `render::delta_item(0, cols)`, where the weight is a row's position. It returns the
  // columns `result`, and then the position at which to return that row.
  Trial(const Evaluator& evaluator, const algebra::Expr& select, const algebra::Cols& cols,
        std::vector<rows::Column> result);

  // The results live in the current memory context.
  std::vector<rows::Row> run(std::span<const rows::Row> group, const Sequence& sequence);

 private:
  rows::ShapePtr input_, result_;
  query::Statement statement_;
};

// SQL for a row's rank by some keys, for Ties::Member.
algebra::Expr rank_by(const algebra::Order& order);

}  // namespace ivm::verify
