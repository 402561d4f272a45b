// Finds the new first rows of a Limit from its stored rows and the change alone.
//
// The stored rows of a key are all of its rows up to the last of them. So if enough rows are left before that point,
// counting the added ones, they are the answer. That is so after any insert, and after a delete further back.
#pragma once

#include "query/keyed.hpp"
#include "store/ordered_scan.hpp"

namespace ivm::operators {

class FirstRows {
 public:
  // The Limit must be one that Limit::merges. Rows have the shape of its output.
  FirstRows(const algebra::Rel& limit, rows::ShapePtr shape);

  // Passes on the change to the stored rows of one key. Returns false, and passes on nothing, if it needs other rows.
  bool merge(std::span<const rows::Row> stored, std::span<const std::pair<rows::Row, int64>> changes,
             rows::Consumer consume) const;

 private:
  int compare(rows::Row a, rows::Row b) const;

  const rows::ShapePtr shape_;
  std::vector<store::SortColumn> order_;
  const int64 count_;
  const bool ties_;
};

}  // namespace ivm::operators
