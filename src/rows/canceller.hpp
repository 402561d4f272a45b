// Nets two long lists of rows that are mostly the same, and mostly in the same order, without storing them.
//
// The caller feeds them in step. A row waits in a small hash table for its counterpart, and is stored for net() only if
// another row takes its place first. So the order affects the cost, and never the result.
#pragma once

#include "rows/grouper.hpp"

namespace ivm::rows {

class Canceller {
 public:
  explicit Canceller(const ShapePtr& shape) : stored_(std::make_shared<Rows>(shape)), row_(shape->width()) {}

  // It may allocate in the current memory context.
  void put(Row row, int64 weight);
  // What net() would return for all the rows. It cannot be used afterwards.
  Delta finish();

 private:
  struct Waiting {
    std::string image;
    int64 weight = 0;  // 0 if the place is free
  };

  void store(Waiting& waiting);
  void release(Waiting& waiting);

  const Delta stored_;
  std::vector<Waiting> places_;
  size_t bytes_ = 0;  // of the waiting images
  std::string image_;
  RowBuffer row_;
};

}  // namespace ivm::rows
