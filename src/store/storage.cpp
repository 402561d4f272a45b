#include "store/storage.hpp"

#include "pg/compat.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"
#include "store/locator.hpp"

namespace ivm::store {
namespace {

constexpr size_t kBatchRows = 500, kBatchBytes = 65536;

bool changed_by_another(TM_Result result) {
  if (result == TM_SelfModified || result == TM_Invisible)
    throw std::logic_error("a stored row was changed twice in one command");
  return result != TM_Ok;
}

}  // namespace

Storage::Storage(const catalog::Store& store, const rows::Shape& shape, Mode mode)
    : store_(store), shape_(shape), mode_(mode), leaf_(store.known_leaves) {
  const pg::Use own(memory_);
  pg::call([&] {
    table_ = table_open(store.table, mode == Mode::kRead ? AccessShareLock : RowExclusiveLock);
    read_ = table_slot_create(table_, nullptr);
    write_ = MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsHeapTuple);
    if (mode == Mode::kLoad && store.has_readers && !CheckRelationLockedByMe(table_, AccessExclusiveLock, false))
      mode_ = Mode::kChange;
    if (mode_ == Mode::kLoad) bulk_ = GetBulkInsertState();
  });
  if (std::any_of(shape.all().begin(), shape.all().end(),
                  [&](size_t column) { return shape.codec(column).anonymous(); })) {
    unboxed_.emplace(shape.width());
  }
}

void Storage::close() {
  if (mode_ == Mode::kLoad) flush_load();
  if (postponed_) add_postponed_entries();
  extra_headroom_.reset();
  pg::call([&] {
    if (scan_ != nullptr) index_endscan(scan_);
    if (fetch_ != nullptr) table_index_fetch_end(fetch_);
    leaf_.close();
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

rows::Row Storage::unboxed() {
  pg::call(slot_getallattrs, read_);
  const rows::Row row{read_->tts_values, read_->tts_isnull};
  if (!unboxed_) return row;
  unboxed_->assign(row, shape_.width());
  for (const size_t column : shape_.all()) {
    if (!shape_.codec(column).anonymous() || row.nulls[column]) continue;
    std::string_view image = rows::contents(row.values[column]);
    rows::take<Oid>(image);
    unboxed_->set(column, shape_.codec(column).read(image));
  }
  return *unboxed_;
}

// Finds the rows through the leaf cursor. Returns false, having visited none, if that needs an index scan.
bool Storage::probe_leaf(int64 hash, Snapshot snapshot, pg::Callback<bool()> visit) {
  bool started = false, served = false;
  const auto next = [&] {
    const pg::Use own(memory_);
    return pg::call([&] {
      if (!std::exchange(started, true)) served = leaf_.find(locator_, hash);
      if (fetch_ == nullptr) fetch_ = table_index_fetch_begin(table_);
      return served && leaf_.next(fetch_, snapshot, read_);
    });
  };
  while (next() && visit()) {
  }
  if (leaf_.met_dead_entry()) scan_locator(hash, std::nullopt, SnapshotSelf, [] { return true; });
  return served;
}

bool Storage::visit_read(pg::Callback<bool(rows::Row, ItemPointer)> visit) {
  pg::check_interrupts();
  ItemPointerData tid = read_->tts_tid;
  return visit(unboxed(), &tid);
}

void Storage::probe(Hash hash, Snapshot snapshot, pg::Callback<bool(rows::Row, ItemPointer)> visit) {
  if (store_.locator == InvalidOid) return scan(snapshot, visit);
  const auto visit_current = [&] { return visit_read(visit); };
  open_locator();
  const bool by_leaf = hash && pg::config().leaf_lookups && mode_ == Mode::kChange && LeafCursor::can_read(locator_) &&
                       !has_sorted_key();
  if (!by_leaf || !probe_leaf(*hash, snapshot, visit_current))
    scan_locator(hash, std::nullopt, snapshot, visit_current);
}

// The locator holds NULL in place of a long key. A long value may equal a short one, so the entries with NULL are
// searched as well as those with the key.
void Storage::probe(int64 hash, pg::Callback<rows::Value(size_t)> key, Snapshot snapshot,
                    pg::Callback<bool(rows::Row, ItemPointer)> visit) {
  if (store_.identity.empty()) return probe(hash, snapshot, visit);
  open_locator();
  const auto visit_current = [&] { return visit_read(visit); };
  const rows::Value value = key(store_.identity[0]);
  if (value.null || scan_locator(hash, value, snapshot, visit_current))
    scan_locator(hash, rows::Value(), snapshot, visit_current);
}

size_t Storage::probe_unhashed_from(size_t start, pg::Callback<bool(rows::Row, ItemPointer)> visit) {
  open_locator();
  start_locator_scan(std::nullopt, std::nullopt, SnapshotSelf);
  const pg::Use own(memory_);
  std::vector<ItemPointerData> entries;
  while (const ItemPointer tid = pg::call(index_getnext_tid, scan_, ForwardScanDirection)) entries.push_back(*tid);
  if (fetch_ == nullptr) fetch_ = pg::call(table_index_fetch_begin, table_);
  for (size_t i = 0; i < entries.size(); ++i) {
    bool in_chain = false;
    ItemPointer entry = &entries[(start + i) % entries.size()];
    if (pg::call(table_index_fetch_tuple, fetch_, entry, SnapshotSelf, read_, &in_chain, nullptr) && !visit_read(visit))
      break;
  }
  return entries.size();
}

void Storage::start_locator_scan(Hash hash, std::optional<rows::Value> key, Snapshot snapshot) {
  pg::call([&] {
    MemoryContext previous = MemoryContextSwitchTo(memory_);
    const int count = key ? 2 : 1;
    if (scan_ != nullptr && scan_->numberOfKeys != count) index_endscan(std::exchange(scan_, nullptr));
    if (scan_ == nullptr) scan_ = pg::begin_index_scan(table_, locator_, snapshot, count);
    scan_->xs_snapshot = snapshot;
    std::array<ScanKeyData, 2> keys;
    const auto search_null = [&](AttrNumber column) {
      ScanKeyEntryInitialize(&keys[column - 1], SK_ISNULL | SK_SEARCHNULL, column, InvalidStrategy, InvalidOid,
                             InvalidOid, InvalidOid, 0);
    };
    hash ? ScanKeyInit(keys.data(), 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(*hash)) : search_null(1);
    if (key && key->null) {
      search_null(2);
    } else if (key) {
      const Oid type = locator_->rd_opcintype[1];
      const Oid equals = get_opfamily_member(locator_->rd_opfamily[1], type, type, BTEqualStrategyNumber);
      ScanKeyEntryInitialize(&keys[1], 0, 2, BTEqualStrategyNumber, InvalidOid, locator_->rd_indcollation[1],
                             get_opcode(equals), key->datum);
    }
    index_rescan(scan_, keys.data(), count, nullptr, 0);
    MemoryContextSwitchTo(previous);
  });
}

// Returns false if `visit` stopped the scan.
bool Storage::scan_locator(Hash hash, std::optional<rows::Value> key, Snapshot snapshot, pg::Callback<bool()> visit) {
  start_locator_scan(hash, key, snapshot);
  const auto next = [&] {
    const pg::Use own(memory_);
    return pg::call(index_getnext_slot, scan_, ForwardScanDirection, read_);
  };
  while (next()) {
    if (!visit()) return false;
  }
  return true;
}

void Storage::scan(Snapshot snapshot, pg::Callback<bool(rows::Row, ItemPointer)> visit) {
  TableScanDesc scan = nullptr;
  const auto next = [&] {
    const pg::Use own(memory_);
    if (scan == nullptr) scan = pg::call(table_beginscan_strat, table_, snapshot, 0, nullptr, false, false);
    return pg::call(table_scan_getnextslot, scan, ForwardScanDirection, read_);
  };
  while (next() && visit_read(visit)) {
  }
  pg::call(table_endscan, scan);
}

std::optional<rows::Row> Storage::fetch(ItemPointer tid) {
  if (!pg::call(table_tuple_fetch_row_version, table_, tid, SnapshotAny, read_)) return std::nullopt;
  return unboxed();
}

std::optional<TransactionId> Storage::writer_of(ItemPointer tid) {
  SnapshotData dirty;
  InitDirtySnapshot(dirty);
  if (!pg::call(table_tuple_fetch_row_version, table_, tid, &dirty, read_)) return std::nullopt;
  return dirty.xmax;
}

void Storage::fill(rows::Row row) {
  ExecClearTuple(write_);
  std::copy_n(row.values, shape_.width(), write_->tts_values);
  std::copy_n(row.nulls, shape_.width(), write_->tts_isnull);
  for (size_t column = 0; unboxed_ && column < shape_.width(); ++column) {
    if (!shape_.codec(column).anonymous() || row.nulls[column]) continue;
    write_->tts_values[column] = boxed(shape_, column, row[column]);
  }
  ExecStoreVirtualTuple(write_);
}

void Storage::add_index_entries(Hash hash, IndexOptions options) {
  if (store_.locator != InvalidOid && !options.only_summarizing) {
    open_locator();
    std::array<Datum, 2> keys{Int64GetDatum(hash.value_or(0))};
    std::array<bool, 2> nulls{!hash};
    if (has_sorted_key()) {
      const size_t column = store_.identity[0];
      keys[1] = pg::call(slot_getattr, write_, static_cast<int>(column + 1), &nulls[1]);
      nulls[1] |= !rows::is_short(shape_.codec(column), {keys[1], nulls[1]});
    }
    pg::call(index_insert, locator_, keys.data(), nulls.data(), &write_->tts_tid, table_, UNIQUE_CHECK_NO,
             options.updated, nullptr);
  }
  if (store_.other_indexes.empty()) return;
  add_other_entries(write_, [&](const OtherIndex& other) {
    return options.only_summarizing ? pg::is_summarizing(other.relation) : !postpones_ || !other.info->ii_Unique;
  });
  if (!postpones_ || options.only_summarizing) return;
  if (!postponed_) postponed_.emplace(rows::make_shape({}));
  postponed_->put({}, tid_to_number(write_->tts_tid));
}

void Storage::add_postponed_entries() {
  postponed_->for_each([&](rows::Row /*row*/, int64 number) {
    ItemPointerData tid = number_to_tid(number);
    if (fetch(&tid)) add_other_entries(read_, [](const OtherIndex& other) { return other.info->ii_Unique; });
  });
}

void Storage::add_other_entries(TupleTableSlot* row, pg::Callback<bool(const OtherIndex&)> wanted) {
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
    context->ecxt_scantuple = row;
    std::array<Datum, INDEX_MAX_KEYS> values;
    std::array<bool, INDEX_MAX_KEYS> nulls;
    for (const OtherIndex& other : others_) {
      if (!other.info->ii_ReadyForInserts || !wanted(other) || !ExecQualAndReset(other.predicate, context)) continue;
      FormIndexDatum(other.info, row, executor_, values.data(), nulls.data());
      index_insert(other.relation, values.data(), nulls.data(), &row->tts_tid, table_,
                   other.info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, other.info);
    }
  });
}

void Storage::flush_load() {
  if (batched_ == 0) return;
  std::optional<Headroom> room;
  if (store_.often_updated) room.emplace(table_, Headroom::kSomeChange);
  pg::call([&] {
    table_multi_insert(table_, batch_.data(), static_cast<int>(batched_), GetCurrentCommandId(true),
                       TABLE_INSERT_SKIP_FSM, bulk_);
    for (size_t i = 0; i < batched_; ++i) ExecClearTuple(batch_[i]);
  });
  batched_ = batched_bytes_ = 0;
}

ItemPointerData Storage::insert(rows::Row row, Hash hash) {
  fill(row);
  if (mode_ == Mode::kChange) {
    {
      std::optional<Headroom> room;
      if (store_.often_updated) room.emplace(table_, hash ? Headroom::kSomeChange : Headroom::kSlots);
      pg::call([&] { table_tuple_insert(table_, write_, GetCurrentCommandId(true), 0, nullptr); });
    }
    add_index_entries(hash, {});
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

// Lowers the fillfactor while the updates change a large part of each page. The server then prunes pages earlier, and
// rows that must move to another page get free space there for the next update.
void Storage::note_update(BlockNumber page, size_t bytes) {
  constexpr size_t kBusyPageBytes = BLCKSZ / 8;
  if (std::exchange(updated_page_, page) != page && std::exchange(updated_bytes_, 0) < kBusyPageBytes)
    extra_headroom_.reset();
  updated_bytes_ += bytes;
  if (updated_bytes_ >= kBusyPageBytes && !extra_headroom_) extra_headroom_.emplace(table_, Headroom::kAllChange);
}

std::optional<ItemPointerData> Storage::update(ItemPointer tid, rows::Row row, Hash hash) {
  fill(row);
  pg::Reindex reindex = pg::Reindex::kNone;
  if (changed_by_another(pg::call(pg::update_tuple, table_, tid, write_, &reindex))) return std::nullopt;
  if (store_.often_updated && hash)
    note_update(ItemPointerGetBlockNumber(tid), reinterpret_cast<HeapTupleTableSlot*>(write_)->tuple->t_len);
  if (reindex != pg::Reindex::kNone)
    add_index_entries(hash, {.updated = true, .only_summarizing = reindex == pg::Reindex::kSummarizing});
  return write_->tts_tid;
}

bool Storage::remove(ItemPointer tid) {
  return !changed_by_another(pg::call([&] {
    TM_FailureData failure;
    return table_tuple_delete(table_, tid, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot, false, &failure,
                              false);
  }));
}

void delete_all_rows(const catalog::Store& store) {
  const rows::Shape no_columns({});
  Storage storage(store, no_columns, Storage::Mode::kChange);
  pg::call(CommandCounterIncrement);
  storage.scan(SnapshotSelf, [&](rows::Row, ItemPointer tid) {
    if (!storage.remove(tid)) throw std::logic_error("a stored row was changed during a rebuild");
    return true;
  });
  storage.close();
  pg::call(CommandCounterIncrement);
}

}  // namespace ivm::store
