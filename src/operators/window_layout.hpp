// Where a Window that keeps its rows in order has what in its backing table, and how those rows compare.
//
// A stored row has the columns that come from the input, the functions' values, and the fields of plan::WindowField.
#pragma once

#include "plan/layout.hpp"
#include "store/ordered_scan.hpp"

namespace ivm::operators {

class WindowLayout {
 public:
  // `foreign_bytes` is as in frontend::Uses.
  WindowLayout(const algebra::Rel& rel, rows::ShapePtr stored, bool foreign_bytes);

  size_t field(plan::WindowField which) const { return passed + functions + which; }
  int64 number(rows::Row row, plan::WindowField which) const { return DatumGetInt64(row.values[field(which)]); }

  // The value of "hash". These three read only the columns that come from the input.
  int64 hash_of(rows::Row row) const { return static_cast<int64>(shape->hash(row, hashed_, rows::Sameness::kImage)); }
  // The value of "part" for the rows of this row's partition whose sort keys are short. For the others it is one more.
  int64 partition_of(rows::Row row) const;
  bool has_long_key(rows::Row row) const;
  // Sets the fields of a row that has its other columns.
  void complete(rows::RowBuffer& row, int64 arrival) const;

  bool has_partitions() const { return !keys_.empty(); }
  bool may_have_long_keys() const { return !varying_.empty(); }
  bool same_input(rows::Row a, rows::Row b) const;
  bool same_partition(rows::Row a, rows::Row b) const;
  // Whether the functions have the same values in two stored rows.
  bool same_values(rows::Row a, rows::Row b) const;
  // Whether the rows agree in all the arguments of the functions.
  bool same_arguments(rows::Row a, rows::Row b) const;
  uint64 hash_arguments(rows::Row row) const { return shape->hash(row, arguments_, rows::Sameness::kImage); }

  // The number of sort keys, which leaves out "arrival".
  size_t sort_keys() const { return order.size() - 1; }
  // Negative if `a` comes first by the key with this number.
  int compare(size_t key, rows::Row a, rows::Row b) const { return order[key].compare(*shape, a, b); }
  // The same by the first `keys` of the order.
  int compare(rows::Row a, rows::Row b, size_t keys) const;

  const rows::ShapePtr shape;
  const size_t functions, passed;        // the numbers of columns that it computes, and that come from the input
  std::vector<store::SortColumn> order;  // the sort keys, and then "arrival"

 private:
  std::vector<size_t> keys_, arguments_;
  std::vector<size_t> hashed_, padded_;  // together, the columns that come from the input
  std::vector<size_t> varying_;          // the sort keys of a variable length
};

}  // namespace ivm::operators
