// Reads and writes a store: a view's own table, or a backing table. SQL cannot write a materialized view, so this goes
// through the table access method and updates the indexes itself.
#pragma once

#include "catalog/backing_tables.hpp"
#include "rows/rows.hpp"
#include "store/headroom.hpp"
#include "store/leaf.hpp"

namespace ivm::store {

// A TID can travel through a query as the weight of a row.
inline int64 tid_to_number(ItemPointerData tid) {
  return static_cast<int64>(ItemPointerGetBlockNumber(&tid)) << 16U | ItemPointerGetOffsetNumber(&tid);
}

inline ItemPointerData number_to_tid(int64 number) {
  ItemPointerData tid;
  ItemPointerSet(&tid, static_cast<BlockNumber>(number >> 16U), static_cast<OffsetNumber>(number));
  return tid;
}

// A row's key in the locator. No value stands for NULL, which only the slots of an escrow have.
using Hash = std::optional<int64>;

class Storage {
 public:
  enum class Mode {
    kRead,
    kChange,
    // A bulk load into an empty table, whose indexes are built at the end. It falls back to kChange if the table
    // has readers, and this transaction has not locked them out.
    kLoad,
  };

  // Rows have the columns of `shape`. Anonymous records are boxed on the way in, and unboxed on the way out.
  Storage(const catalog::Store& store, const rows::Shape& shape, Mode mode);
  Storage(const Storage&) = delete;
  // Must be called unless there was an error.
  void close();

  // Visits the rows whose locator hash is `hash`, and perhaps others, until `visit` returns false. `visit` may change
  // the rows, and may reset the current memory context when it is done with one.
  void probe(Hash hash, Snapshot snapshot, pg::Callback<bool(rows::Row, ItemPointer)> visit);
  // The same for a table of groups. `key` returns the group's key for a stored column. If the locator includes a key
  // column after the hash, that narrows the search.
  void probe(int64 hash, pg::Callback<rows::Value(size_t)> key, Snapshot snapshot,
             pg::Callback<bool(rows::Row, ItemPointer)> visit);
  // Like probe() for the rows without a hash, but it starts at the entry whose number is `start` modulo their count,
  // and wraps round. It may also visit other rows. Returns that count.
  size_t probe_unhashed_from(size_t start, pg::Callback<bool(rows::Row, ItemPointer)> visit);
  // Like probe() for all rows, without the locator.
  void scan(Snapshot snapshot, pg::Callback<bool(rows::Row, ItemPointer)> visit);
  // Fetches a row that this transaction wrote. The result is valid until the next probe or fetch.
  std::optional<rows::Row> fetch(ItemPointer tid);

  // The running transaction that is changing a row, or InvalidTransactionId if there is none. No value if the row has
  // been changed already. It ends the validity of the last row that was visited or fetched.
  std::optional<TransactionId> writer_of(ItemPointer tid);

  // Makes close() add the entries of unique indexes, so that rows may conflict until then.
  void postpone_unique_checks() { postpones_ = !store_.unique_columns.empty(); }
  // Updating and removing fail if another transaction has changed the row. They never wait for it.
  ItemPointerData insert(rows::Row row, Hash hash);
  std::optional<ItemPointerData> update(ItemPointer tid, rows::Row row, Hash hash);
  bool remove(ItemPointer tid);

  Relation table() const { return table_; }
  const catalog::Store& store() const { return store_; }
  const rows::Shape& shape() const { return shape_; }
  Mode mode() const { return mode_; }

 private:
  struct OtherIndex {
    Relation relation;
    IndexInfo* info;
    ExprState* predicate;
  };
  struct IndexOptions {
    bool updated = false;           // the row is a new version of a row with the same hash
    bool only_summarizing = false;  // only indexes such as BRIN need an entry, as after a heap-only update
  };

  bool visit_read(pg::Callback<bool(rows::Row, ItemPointer)> visit);
  bool probe_leaf(int64 hash, Snapshot snapshot, pg::Callback<bool()> visit);
  void start_locator_scan(Hash hash, std::optional<rows::Value> key, Snapshot snapshot);
  bool scan_locator(Hash hash, std::optional<rows::Value> key, Snapshot snapshot, pg::Callback<bool()> visit);
  bool has_sorted_key() const { return IndexRelationGetNumberOfKeyAttributes(locator_) > 1; }
  void note_update(BlockNumber page, size_t bytes);
  rows::Row unboxed();
  void fill(rows::Row row);
  void open_locator();
  void add_index_entries(Hash hash, IndexOptions options);
  void add_other_entries(TupleTableSlot* row, pg::Callback<bool(const OtherIndex&)> wanted);
  void add_postponed_entries();
  void flush_load();

  const catalog::Store& store_;
  const rows::Shape& shape_;
  Mode mode_;
  pg::Arena memory_{TopTransactionContext};
  Relation table_ = nullptr, locator_ = nullptr;
  TupleTableSlot *read_ = nullptr, *write_ = nullptr;
  IndexScanDesc scan_ = nullptr;
  LeafCursor leaf_;
  IndexFetchTableData* fetch_ = nullptr;
  std::optional<Headroom> extra_headroom_;
  BlockNumber updated_page_ = InvalidBlockNumber;
  size_t updated_bytes_ = 0;
  std::optional<rows::RowBuffer> unboxed_;
  EState* executor_ = nullptr;
  std::vector<OtherIndex> others_;
  bool postpones_ = false;
  std::optional<rows::Rows> postponed_;  // the TID of each row that lacks its unique entries, as its weight

  BulkInsertState bulk_ = nullptr;
  std::vector<TupleTableSlot*> batch_;
  size_t batched_ = 0, batched_bytes_ = 0;
};

// Deletes every row of a table. Unlike TRUNCATE, this leaves the rows visible to older snapshots. Nobody else may be
// writing the table.
void delete_all_rows(const catalog::Store& store);

}  // namespace ivm::store
