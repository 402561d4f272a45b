#include "rows/rows.hpp"

namespace ivm::rows {
namespace {

// A descriptor of the columns, followed by `numbers` columns of type bigint.
TupleDesc describe(const std::vector<Column>& columns, int numbers) {
  return pg::call([&] {
    const int width = static_cast<int>(columns.size());
    TupleDesc result = CreateTemplateTupleDesc(width + numbers);
    for (int i = 0; i < width + numbers; ++i) {
      const Column column = i < width ? columns[i] : Column{INT8OID};
      std::array<char, 16> name{};
      snprintf(name.data(), name.size(), "a%d", i);
      TupleDescInitEntry(result, static_cast<AttrNumber>(i + 1), name.data(), column.type, column.typmod, 0);
      if (column.collation != InvalidOid)
        TupleDescInitEntryCollation(result, static_cast<AttrNumber>(i + 1), column.collation);
    }
    return result;
  });
}

}  // namespace

std::vector<Column> columns_of(const algebra::Columns& all, const algebra::Cols& cols) {
  std::vector<Column> result;
  for (const algebra::Col col : cols)
    result.push_back({all.type(col)->oid, all.type(col)->typmod, all.type(col)->collation});
  return result;
}

std::vector<Column> columns_of(Relation view) {
  std::vector<Column> result;
  for (int i = 0; i < RelationGetNumberOfAttributes(view); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(view), i);
    result.push_back({column.atttypid, column.atttypmod, column.attcollation});
  }
  return result;
}

Shape::Shape(std::vector<Column> columns) : columns_(std::move(columns)), all_(columns_.size()) {
  for (const Column& column : columns_) codecs_.emplace_back(column.type, column.typmod, column.collation);
  std::iota(all_.begin(), all_.end(), 0);
  std::copy_if(all_.begin(), all_.end(), std::back_inserter(indirect_),
               [&](size_t column) { return !codecs_[column].by_value(); });
  const pg::Use lasting(CacheMemoryContext);
  descriptor_ = describe(columns_, 1);
}

bool Shape::same(Row a, Row b, Sameness sameness) const {
  for (const size_t column : all_) {
    if (!same(column, a[column], b[column], sameness)) return false;
  }
  return true;
}

Row Shape::copy(Row row, void* room) const {
  auto* values = static_cast<Datum*>(room);
  auto* nulls = reinterpret_cast<bool*>(values + width());
  for (const size_t column : all_) {
    nulls[column] = row.nulls[column];
    values[column] = nulls[column] ? 0 : codecs_[column].copy(row.values[column]);
  }
  return {values, nulls};
}

// The key is the last column. That is not slow, because the sort extracts it once per row and compares a cached copy.
Sorter::Sorter(const Shape& shape) : width_(shape.width()), arena_(TopTransactionContext) {
  const pg::Use own(arena_);
  TupleDesc descriptor = describe(shape.columns(), 2);
  pg::call([&] {
    auto column = static_cast<AttrNumber>(width_ + 2);
    Oid op = Int8LessOperator, collation = InvalidOid;
    bool nulls_first = false;
    sort_ =
        tuplesort_begin_heap(descriptor, 1, &column, &op, &collation, &nulls_first, work_mem, nullptr, TUPLESORT_NONE);
    in_ = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
    out_ = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
  });
}

Sorter::~Sorter() noexcept(false) {
  if (!unwinding_) pg::call(tuplesort_end, sort_);
}

void Sorter::put(int64 key, Row row, int64 weight) {
  pg::call([&] {
    ExecClearTuple(in_);
    std::copy_n(row.values, width_, in_->tts_values);
    std::copy_n(row.nulls, width_, in_->tts_isnull);
    in_->tts_values[width_] = Int64GetDatum(weight);
    in_->tts_values[width_ + 1] = Int64GetDatum(key);
    in_->tts_isnull[width_] = in_->tts_isnull[width_ + 1] = false;
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(in_));
  });
}

std::optional<int64> Sorter::next_key() {
  pg::call([&] {
    if (!std::exchange(sorted_, true)) tuplesort_performsort(sort_);
    CHECK_FOR_INTERRUPTS();
    if (!more_) more_ = tuplesort_gettupleslot(sort_, true, false, out_, nullptr);
    if (more_) slot_getallattrs(out_);
  });
  return more_ ? std::optional(DatumGetInt64(out_->tts_values[width_ + 1])) : std::nullopt;
}

void Sorter::take(Consumer consume) {
  pg::Arena scratch;
  for (const std::optional<int64> key = next_key(); key && next_key() == key; more_ = false) {
    const pg::Use per_row(scratch);
    consume({out_->tts_values, out_->tts_isnull}, DatumGetInt64(out_->tts_values[width_]));
    scratch.reset();
  }
}

}  // namespace ivm::rows
