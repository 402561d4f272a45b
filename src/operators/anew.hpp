// Gives up a join's delta where it would be larger than the join, as when a table of one row changes under all the
// others. The stored steps that read the join are then computed anew, and their deltas are the difference.
#pragma once

#include "catalog/view.hpp"
#include "query/context.hpp"

namespace ivm::operators {

// Estimates from the catalog alone, without planning a query, so that every commit can afford them.
class Outgrowth {
 public:
  explicit Outgrowth(const catalog::View& view) : view_(view) {}

  // If the input deltas are such a large share of the inputs that computing anew should be cheaper, the number of rows
  // at which to give the delta up. Some rows must be seen first, since the changed rows may have few matches.
  std::optional<int64> row_limit(int position, query::Arguments inputs);
  void forget() {
    rows_.clear();
    costs_.clear();
  }

 private:
  double rows_of(int position);
  double rows_read_by(int position, std::set<int>& counted);
  std::optional<double> cost_of_anew(int position);

  const catalog::View& view_;
  std::map<int, double> rows_;
  std::map<int, std::optional<double>> costs_;
};

}  // namespace ivm::operators
