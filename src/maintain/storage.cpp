#include "maintain/storage.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "access/heaptoast.h"
}

namespace ivm::maintain {
namespace {

constexpr size_t kBatchRows = 500, kBatchBytes = 65536;

// Leaves room on the pages that inserts in this scope fill, so that updates stay on their page and off the indexes.
// A stored fillfactor would do that too, but it also makes the server prune a page whenever it has less room than
// that, which is at every update.
class Headroom {
 public:
  // The inserts must not toast a value: that takes locks, which may rebuild the table's cache entry.
  Headroom(Relation table, bool wanted) : table_(table), saved_(table->rd_options) {
    constexpr int kFillFactor = 70;
    if (!wanted || RelationGetFillFactor(table, HEAP_DEFAULT_FILLFACTOR) != HEAP_DEFAULT_FILLFACTOR) return;
    options_.fillfactor = kFillFactor;
    options_.toast_tuple_target = TOAST_TUPLE_TARGET;
    table->rd_options = reinterpret_cast<bytea*>(&options_);
  }
  Headroom(const Headroom&) = delete;
  ~Headroom() {
    if (table_->rd_options == reinterpret_cast<bytea*>(&options_)) table_->rd_options = saved_;
  }

 private:
  Relation table_;
  bytea* saved_;
  StdRdOptions options_{};
};

bool needs_toasting(TupleTableSlot* slot) {
  const HeapTuple tuple = pg::call(ExecFetchSlotHeapTuple, slot, true, nullptr);
  return HeapTupleHasExternal(tuple) || tuple->t_len > TOAST_TUPLE_THRESHOLD;
}

bool changed_by_another(TM_Result result) {
  if (result == TM_SelfModified || result == TM_Invisible)
    throw std::logic_error("a stored row was changed twice in one command");
  return result != TM_Ok;
}

}  // namespace

void report_damage() {
  pg::raise(ERRCODE_DATA_CORRUPTED, "its stored rows do not match its tables",
            "Run REFRESH MATERIALIZED VIEW on it. A function that is declared IMMUTABLE but is not can cause this.");
}

Storage::Storage(const catalog::Store& store, const pg::Shape& shape, Mode mode)
    : store_(store), shape_(shape), mode_(mode) {
  const pg::Use own(memory_);
  pg::call([&] {
    table_ = table_open(store.table, mode == Mode::kRead ? AccessShareLock : RowExclusiveLock);
    read_ = table_slot_create(table_, nullptr);
    write_ = MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsHeapTuple);
    if (mode == Mode::kLoad) bulk_ = GetBulkInsertState();
  });
  if (std::any_of(shape.all().begin(), shape.all().end(),
                  [&](size_t column) { return shape.codec(column).anonymous(); })) {
    unboxed_.emplace(shape.width());
  }
}

void Storage::close() {
  if (mode_ == Mode::kLoad) flush_load();
  pg::call([&] {
    if (scan_ != nullptr) index_endscan(scan_);
    if (sweep_ != nullptr) index_endscan(sweep_);
    if (locator_ != nullptr) index_close(locator_, NoLock);
    for (const OtherIndex& other : others_) {
      pg::finish_index_inserts(other.relation, other.info);
      index_close(other.relation, NoLock);
    }
    if (executor_ != nullptr) FreeExecutorState(executor_);
    for (TupleTableSlot* slot : batch_) ExecDropSingleTupleTableSlot(slot);
    ExecDropSingleTupleTableSlot(read_);
    ExecDropSingleTupleTableSlot(write_);
    if (bulk_ != nullptr) {
      FreeBulkInsertState(bulk_);
      table_finish_bulk_insert(table_, TABLE_INSERT_SKIP_FSM);
    }
    table_close(table_, NoLock);
    if (mode_ == Mode::kLoad) {
      CommandCounterIncrement();
      pg::reindex_table(store_.table);
    }
  });
}

void Storage::open_locator() {
  if (locator_ == nullptr)
    locator_ = pg::call(index_open, store_.locator, mode_ == Mode::kRead ? AccessShareLock : RowExclusiveLock);
}

pg::Row Storage::unboxed() {
  pg::call(slot_getallattrs, read_);
  const pg::Row row{read_->tts_values, read_->tts_isnull};
  if (!unboxed_) return row;
  unboxed_->assign(row, shape_.width());
  for (const size_t column : shape_.all()) {
    if (!shape_.codec(column).anonymous() || row.nulls[column]) continue;
    std::string_view image = pg::contents(row.values[column]);
    pg::take<Oid>(image);
    unboxed_->set(column, shape_.codec(column).read(image));
  }
  return *unboxed_;
}

// When probes are dense, one pass over the locator costs less than a descent for each.
void Storage::expect_probes(size_t count) {
  constexpr size_t kFewestProbes = 128, kProbesPerPage = 40;
  if (count < kFewestProbes || store_.locator == InvalidOid) return;
  open_locator();
  sweeping_ = count >= kProbesPerPage * pg::call(RelationGetNumberOfBlocksInFork, locator_, MAIN_FORKNUM);
}

// Returns whether `visit` has had enough. The pass misses entries that are added behind it, so it proves no absence.
bool Storage::sweep_to(int64 hash, Snapshot snapshot, pg::Callback<bool()> visit) {
  const auto fetch = [&] {
    const pg::Use own(memory_);
    return pg::call([&] {
      if (sweep_ == nullptr) {
        sweep_ = pg::begin_index_scan(table_, locator_, snapshot, 0);
        sweep_->xs_want_itup = true;
        index_rescan(sweep_, nullptr, 0, nullptr, 0);
      }
      for (;; swept_.reset()) {
        if (!swept_) {
          if (index_getnext_tid(sweep_, ForwardScanDirection) == nullptr) return sweeping_ = false;
          bool null = false;
          swept_ = DatumGetInt64(index_getattr(sweep_->xs_itup, 1, sweep_->xs_itupdesc, &null));
        }
        if (*swept_ > hash) return false;
        if (*swept_ < hash || !index_fetch_heap(sweep_, read_)) continue;
        swept_.reset();
        return true;
      }
    });
  };
  while (fetch()) {
    if (!visit()) return true;
  }
  return false;
}

void Storage::probe(int64 hash, Snapshot snapshot, pg::Callback<bool(pg::Row, ItemPointer)> visit) {
  const auto visit_current = [&] {
    pg::check_interrupts();
    ItemPointerData place = read_->tts_tid;
    return visit(unboxed(), &place);
  };
  if (store_.locator == InvalidOid) {
    TableScanDesc scan = pg::call(table_beginscan_strat, table_, snapshot, 0, nullptr, false, false);
    while (pg::call(table_scan_getnextslot, scan, ForwardScanDirection, read_) && visit_current()) {
    }
    pg::call(table_endscan, scan);
    return;
  }
  if (sweeping_ && sweep_to(hash, snapshot, visit_current)) return;
  open_locator();
  pg::call([&] {
    MemoryContext previous = MemoryContextSwitchTo(memory_);
    if (scan_ == nullptr) scan_ = pg::begin_index_scan(table_, locator_, snapshot, 1);
    scan_->xs_snapshot = snapshot;
    ScanKeyData key;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(hash));
    index_rescan(scan_, &key, 1, nullptr, 0);
    MemoryContextSwitchTo(previous);
  });
  const auto next = [&] {
    const pg::Use own(memory_);
    return pg::call(index_getnext_slot, scan_, ForwardScanDirection, read_);
  };
  while (next() && visit_current()) {
  }
}

pg::Row Storage::fetch(ItemPointer place) {
  if (!pg::call(table_tuple_fetch_row_version, table_, place, SnapshotAny, read_)) report_damage();
  return unboxed();
}

void Storage::fill(pg::Row row) {
  pg::call(ExecClearTuple, write_);
  std::copy_n(row.values, shape_.width(), write_->tts_values);
  std::copy_n(row.nulls, shape_.width(), write_->tts_isnull);
  for (size_t column = 0; unboxed_ && column < shape_.width(); ++column) {
    if (!shape_.codec(column).anonymous() || row.nulls[column]) continue;
    std::string image;
    pg::append(image, shape_.columns()[column].type);
    shape_.codec(column).write(row[column], image);
    write_->tts_values[column] = pg::make_bytes(image);
  }
  pg::call(ExecStoreVirtualTuple, write_);
}

void Storage::index(int64 hash, bool only_summarizing) {
  if (store_.locator != InvalidOid && !only_summarizing) {
    open_locator();
    Datum key = Int64GetDatum(hash);
    bool null = false;
    pg::call(index_insert, locator_, &key, &null, &write_->tts_tid, table_, UNIQUE_CHECK_NO, false, nullptr);
  }
  if (store_.other_indexes.empty()) return;
  if (executor_ == nullptr) {
    const pg::Use own(memory_);
    executor_ = pg::call(CreateExecutorState);
    for (const Oid oid : store_.other_indexes) {
      Relation relation = pg::call(index_open, oid, RowExclusiveLock);
      IndexInfo* info = pg::call(BuildIndexInfo, relation);
      others_.push_back({relation, info, pg::call(ExecPrepareQual, info->ii_Predicate, executor_)});
    }
  }
  pg::call([&] {
    ExprContext* context = GetPerTupleExprContext(executor_);
    context->ecxt_scantuple = write_;
    std::array<Datum, INDEX_MAX_KEYS> values;
    std::array<bool, INDEX_MAX_KEYS> nulls;
    for (const OtherIndex& other : others_) {
      if (!other.info->ii_ReadyForInserts || (only_summarizing && !pg::is_summarizing(other.relation))) continue;
      if (!ExecQualAndReset(other.predicate, context)) continue;
      FormIndexDatum(other.info, write_, executor_, values.data(), nulls.data());
      index_insert(other.relation, values.data(), nulls.data(), &write_->tts_tid, table_,
                   other.info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, other.info);
    }
  });
}

void Storage::flush_load() {
  if (batched_ == 0) return;
  const Headroom room(table_,
                      store_.often_updated && std::none_of(batch_.data(), batch_.data() + batched_, needs_toasting));
  pg::call([&] {
    table_multi_insert(table_, batch_.data(), static_cast<int>(batched_), GetCurrentCommandId(true),
                       TABLE_INSERT_SKIP_FSM, bulk_);
  });
  batched_ = batched_bytes_ = 0;
}

ItemPointerData Storage::insert(pg::Row row, int64 hash) {
  fill(row);
  if (mode_ == Mode::kChange) {
    {
      const Headroom room(table_, store_.often_updated && !needs_toasting(write_));
      pg::call([&] { table_tuple_insert(table_, write_, GetCurrentCommandId(true), 0, nullptr); });
    }
    index(hash, false);
    return write_->tts_tid;
  }
  if (batched_ == batch_.size()) {
    const pg::Use own(memory_);
    batch_.push_back(pg::call(MakeSingleTupleTableSlot, RelationGetDescr(table_), &TTSOpsHeapTuple));
  }
  batched_bytes_ +=
      pg::call([&] { return ExecFetchSlotHeapTuple(ExecCopySlot(batch_[batched_], write_), false, nullptr)->t_len; });
  if (++batched_ == kBatchRows || batched_bytes_ > kBatchBytes) flush_load();
  return {};
}

std::optional<ItemPointerData> Storage::update(ItemPointer place, pg::Row row, int64 hash) {
  fill(row);
  pg::Reindex reindex = pg::Reindex::kNone;
  if (changed_by_another(pg::call(pg::update_tuple, table_, place, write_, &reindex))) return std::nullopt;
  if (reindex != pg::Reindex::kNone) index(hash, reindex == pg::Reindex::kSummarizing);
  return write_->tts_tid;
}

bool Storage::remove(ItemPointer place) {
  return !changed_by_another(pg::call([&] {
    TM_FailureData failure;
    return table_tuple_delete(table_, place, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot, false, &failure,
                              false);
  }));
}

}  // namespace ivm::maintain
