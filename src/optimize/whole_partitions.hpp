// Computes the window functions that have one value for a whole partition, such as `count(*) OVER (PARTITION BY k)`,
// once for each partition. That pays where the view needs only a few of a partition's rows.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Takes functions out of a Window, and joins their values back to what is left of it.
class PartitionValues {
 public:
  PartitionValues(const algebra::Rel& window, algebra::Builder& builder);

  // Whether the function with this position has one value in each partition, and the partitions can be joined.
  bool can_take(size_t function) const;
  void take(size_t function) { taken_.push_back(function); }

  // The Window's input, for another reader.
  algebra::RelPtr input() const;
  // The rows with the columns of the taken functions. They must have the Window's keys.
  algebra::RelPtr joined_to(const algebra::RelPtr& rows);
  // One row for each partition, with the Window's keys and the taken functions.
  algebra::RelPtr alone();

 private:
  // One row for each partition: its keys, and then the values of `functions`.
  struct Branch {
    algebra::RelPtr rows;
    std::vector<size_t> functions;
  };
  std::vector<Branch> branches();
  algebra::RelPtr joined(const algebra::RelPtr& first, const algebra::Cols& keys, algebra::Block block,
                         algebra::Cols cols, const std::vector<Branch>& others) const;

  const algebra::Rel& rel_;
  const algebra::Window& window_;
  algebra::Builder& builder_;
  std::vector<size_t> taken_;
};

// `SELECT DISTINCT k, first_value(x) OVER (PARTITION BY k ORDER BY y)` needs one row of each partition. The graph must
// have been pruned.
algebra::RelPtr collapse_distinct_windows(const algebra::RelPtr& root, algebra::Builder& builder);

// In `WHERE x > avg(x) OVER (PARTITION BY k)` a new average changes few rows of the result, but all of the Window's. If
// the query only tests such values, they become groups that are joined to the rows, and so keys or thresholds.
algebra::RelPtr group_tested_windows(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
