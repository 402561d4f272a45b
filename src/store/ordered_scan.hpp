// Reads a store's rows in the order of a B-tree, from a given place on.
//
// The index has a bigint prefix, and then the sort keys. A B-tree can start at a row only if all its columns have one
// direction and no NULLs. So the rows after (a, b) are read as several ranges: those that equal a and follow b, and
// then those that follow a. The NULLs of each key are a range of their own.
#pragma once

#include "rows/rows.hpp"

namespace ivm::store {

struct SortColumn {
  size_t column;
  bool descending = false, nulls_first = false;
  bool nullable = true;

  // Negative if `a` comes first.
  int compare(const rows::Shape& shape, rows::Row a, rows::Row b) const {
    const rows::Value first = a[column], second = b[column];
    if (first.null || second.null) return first.null == second.null ? 0 : first.null == nulls_first ? -1 : 1;
    const rows::Codec& codec = shape.codec(column);
    const int64 first_number = codec.abbreviate(first.datum), second_number = codec.abbreviate(second.datum);
    const int sign = first_number != second_number ? (first_number < second_number ? -1 : 1)
                                                   : codec.compare(first.datum, second.datum);
    return sign == 0 ? 0 : (sign < 0) == descending ? 1 : -1;
  }
};

// `direction` is that of an algebra::SortKey.
inline SortColumn sort_column(size_t column, const std::string& direction) {
  return {column, direction.starts_with("DESC"), direction.ends_with("FIRST")};
}

class OrderedScan {
 public:
  OrderedScan(Relation table, Oid index, std::span<const SortColumn> order, ScanDirection direction)
      : table_(table), index_oid_(index), order_(order), direction_(direction) {}
  OrderedScan(const OrderedScan&) = delete;
  // Must be called unless there was an error, and before the active snapshot changes. The scan can be started again.
  void close();

  // Starts just past `place`, or without one at the first row that has the prefix. `place` must outlast the reading.
  void start(int64 prefix, std::optional<rows::Row> place);
  // The row is valid until the next call.
  std::optional<rows::Row> next();
  const ItemPointerData& tid() const { return slot_->tts_tid; }

 private:
  enum class Range { kValues, kNulls };
  struct Operators {
    FmgrInfo equal, beyond;
  };

  void open();
  // Returns false if there is no further range.
  bool begin_next_range();
  bool is_possible(Range range) const;
  void begin_range(Range range);

  Relation table_;
  Oid index_oid_;
  std::span<const SortColumn> order_;
  ScanDirection direction_;

  std::optional<pg::Arena> memory_;
  IndexScanDesc scan_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  ScanKey keys_ = nullptr;
  Operators* operators_ = nullptr;  // parallel to order_

  int64 prefix_ = 0;
  std::optional<rows::Row> place_;
  size_t ranges_left_ = 0;  // two for each key; those of the last key are read first
  bool in_range_ = false;
};

}  // namespace ivm::store
