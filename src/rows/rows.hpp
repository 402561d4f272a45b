// Rows, their column types, and containers of weighted rows that spill to disk at work_mem. A row's weight is the
// number of copies that are added, or if it is negative, removed.
#pragma once

#include "algebra/expr.hpp"
#include "pg/callback.hpp"
#include "rows/value.hpp"

namespace ivm::rows {

// A reference to a row. It does not own the values.
struct Row {
  const Datum* values;
  const bool* nulls;
  Value operator[](size_t column) const { return {values[column], nulls[column]}; }
};

// A buffer in which to assemble a row. It does not copy what the values point to.
class RowBuffer {
 public:
  explicit RowBuffer(size_t width) : values_(width), nulls_(std::make_unique<bool[]>(width)) {}
  void set(size_t column, Value value) {
    values_[column] = value.datum;
    nulls_[column] = value.null;
  }
  void set(size_t column, int64 number) { set(column, {Int64GetDatum(number), false}); }
  void assign(Row row, size_t width) {
    std::copy_n(row.values, width, values_.begin());
    std::copy_n(row.nulls, width, nulls_.get());
  }
  operator Row() const { return {values_.data(), nulls_.get()}; }  // NOLINT(google-explicit-constructor)
  Value operator[](size_t column) const { return {values_[column], nulls_[column]}; }

 private:
  std::vector<Datum> values_;
  std::unique_ptr<bool[]> nulls_;
};

// Receives a row and its weight. The row and the current memory context last only for the call.
using Consumer = pg::Callback<void(Row, int64)>;

struct Column {
  Oid type;
  int32 typmod = -1;
  Oid collation = InvalidOid;
  bool operator==(const Column&) const = default;
};
std::vector<Column> columns_of(const algebra::Columns& all, const algebra::Cols& cols);

// The columns of a view. This does not skip dropped columns, since a view has none.
std::vector<Column> columns_of(Relation view);

// The column types of a list of rows, with a Codec for each. The descriptor has one more column, for the weight.
class Shape {
 public:
  explicit Shape(std::vector<Column> columns);
  Shape(const Shape&) = delete;
  ~Shape() { pfree(descriptor_); }

  size_t width() const { return columns_.size(); }
  const std::vector<Column>& columns() const { return columns_; }
  const Codec& codec(size_t column) const { return codecs_[column]; }
  TupleDesc descriptor() const { return descriptor_; }

  bool same(size_t column, Value a, Value b, Sameness sameness) const {
    return a.null || b.null ? a.null == b.null : codecs_[column].same(a.datum, b.datum, sameness);
  }
  bool same(Row a, Row b, Sameness sameness = Sameness::kImage) const;
  uint64 hash(Row row, std::span<const size_t> columns, Sameness sameness) const {
    return Codec::hash_row(columns.size(), sameness,
                           [&](size_t i) { return std::pair(&codecs_[columns[i]], row[columns[i]]); });
  }
  // Copies a row into `room`, which has a Datum and a bool for each column, and its values into the current context.
  Row copy(Row row, void* room) const;
  // The same with room from the current context too.
  Row copy(Row row) const { return copy(row, pg::allocate<char>(width() * (sizeof(Datum) + sizeof(bool)))); }
  // The positions of all columns: 0, 1, 2 and so on.
  const std::vector<size_t>& all() const { return all_; }
  // The columns whose values are pointers.
  const std::vector<size_t>& indirect() const { return indirect_; }

 private:
  std::vector<Column> columns_;
  std::vector<Codec> codecs_;
  std::vector<size_t> all_, indirect_;
  TupleDesc descriptor_;
};
using ShapePtr = std::shared_ptr<const Shape>;

inline ShapePtr make_shape(std::vector<Column> columns) { return std::make_shared<const Shape>(std::move(columns)); }

// A list of weighted rows. It may outlive a subtransaction, but not the transaction.
class Rows {
  struct Block;

 public:
  explicit Rows(ShapePtr shape) : shape_(std::move(shape)) {}
  Rows(const Rows&) = delete;
  ~Rows() noexcept(false);

  void put(Row row, int64 weight);
  // Visits the rows whose numbers, counted from 0, are at least `first` and less than `end`.
  void for_each(Consumer consume, int64 first = 0, int64 end = PG_INT64_MAX) const;
  // Whether the list is two rows in memory, of which `test` holds. Each has its weight as one more column.
  bool with_pair(pg::Callback<bool(Row, Row)> test) const;
  // Forgets the memory and the file without releasing them. Call it when the transaction aborts, which releases both.
  void abandon();
  // A list's file belongs to the whole transaction, so a rollback to a savepoint does not close the files of the lists
  // that the error has destroyed. Call the first function then, and the second when the transaction ends.
  static void close_orphaned_files();
  static void forget_orphaned_files();

  // Visits the rows in order. Each has its weight as one more column, and lasts until the next call.
  class Reader {
   public:
    explicit Reader(const Rows& rows)
        : rows_(rows), width_(rows.shape_->width()), left_(rows.size_), block_(rows.first_) {}
    // Starts at the row with this number, counted from 0.
    Reader(const Rows& rows, int64 first);
    bool next(Row& row) {
      if (left_-- <= 0) return false;
      while (at_ == end_) open_block();
      row = row_at(at_, width_);
      at_ += size_of(at_, width_);
      return true;
    }

   private:
    // Opens the next block, unless all its rows are among the next `skipped`. Returns how many it has skipped.
    int64 open_block(int64 skipped = 0);

    const Rows& rows_;
    size_t width_;
    int64 left_, offset_ = 0;
    const Block* block_;
    const char *at_ = nullptr, *end_ = nullptr;
    std::vector<Datum> loaded_;
  };

  int64 size() const { return size_; }
  const Shape& shape() const { return *shape_; }
  const ShapePtr& shape_ptr() const { return shape_; }

  // Whether some rows could cancel others.
  bool has_both_signs() const { return adds_ && removes_; }

  // Set if no two rows have the same image, and no weight is zero.
  bool netted = false;
  // The result of net() for this list, kept until the next put().
  std::shared_ptr<Rows> netted_copy;

 private:
  static size_t size_offset(size_t width) { return INTALIGN((width + 1) * (sizeof(Datum) + sizeof(bool))); }
  static uint32 size_of(const char* record, size_t width) {
    return *reinterpret_cast<const uint32*>(record + size_offset(width));
  }
  static Row row_at(const char* record, size_t width) {
    const auto* values = reinterpret_cast<const Datum*>(record);
    return {values, reinterpret_cast<const bool*>(values + width + 1)};
  }

  char* reserve(size_t bytes);
  void spill();

  ShapePtr shape_;
  Block *first_ = nullptr, *last_ = nullptr;
  size_t allocated_ = 0;
  File file_ = -1;  // holds the rows that come after the earlier blocks, and before the last block
  int64 spilled_ = 0;
  int64 size_ = 0;
  bool adds_ = false, removes_ = false;
};

// Sorts weighted rows by a 64-bit key, with the server's external sort.
class Sorter {
 public:
  explicit Sorter(const Shape& shape);
  Sorter(const Sorter&) = delete;
  ~Sorter() noexcept(false);

  void put(int64 key, Row row, int64 weight);
  // The smallest key that is left. After the first call nothing more can be put.
  std::optional<int64> next_key();
  // Takes out the rows that have the next key.
  void take(Consumer consume);

 private:
  size_t width_;
  pg::Arena arena_;
  Tuplesortstate* sort_ = nullptr;
  TupleTableSlot *in_ = nullptr, *out_ = nullptr;
  bool sorted_ = false, more_ = false;
  pg::Unwinding unwinding_;
};

}  // namespace ivm::rows
