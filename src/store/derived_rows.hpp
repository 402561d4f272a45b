// A write-back cache for the backing table of a UNION recursion. DRed (operators/dred.cpp) may visit a row in several
// rounds, but the row is read and written only once, as long as the cache fits in work_mem. A build may use
// maintenance_work_mem, because the rows of each write go to the table in the order of their hashes.
#pragma once

#include "rows/hash_index.hpp"
#include "store/damage.hpp"
#include "store/storage.hpp"

namespace ivm::store {

class DerivedRows {
 public:
  static constexpr int64 kNeverLive = -1;

  struct State {
    int64 rank = kNeverLive, derivations = 0, support = 0;
    int64 top_rank = 0;  // no derivation has a higher rank
    bool live = false;
    bool operator==(const State&) const = default;
  };
  // Rows that are equal but print differently, such as 1.0 and 1.00, are stored separately. At most one of them is
  // live, which means that it is in the recursion's result.
  struct Entry : State {
    rows::Row row;
    size_t chain = 0;
    Entry* next = nullptr;                          // the next entry with the same hash
    bool touched = false, lost_derivation = false;  // in the current round
    State stored = {};
    std::optional<ItemPointerData> tid = std::nullopt;
  };

  // `shape` describes the recursion's rows, and `stored` the table's. Unless `out` is null, it receives the rows that
  // enter or leave the result.
  DerivedRows(const catalog::Store& store, const rows::Shape& shape, const rows::Shape& stored, rows::Rows* out,
              Damage& damage);

  // Returns the entry for a row, which is created if the row is not stored. The reference is valid until write().
  Entry& find(int64 hash, rows::Row row);
  bool has(int64 hash) const { return chain_of(hash).has_value(); }
  int64 hash_of(const Entry& entry) const { return chains_[entry.chain].hash; }
  // The start of the entry's hash chain.
  const Entry* first_with_same_hash(const Entry& entry) const { return chains_[entry.chain].first; }

  bool is_full() const { return full_; }
  // Writes the changed entries to the table, and empties the cache.
  void write();
  // From now on a row without derivations is removed when it is written.
  void begin_sweep() { sweeping_ = true; }
  // Whether write() has run already. If so, it has stored deleted rows that have no derivations, and the caller must
  // look those up again after begin_sweep() to have them removed.
  bool overflowed() const { return overflowed_; }
  void close();

 private:
  std::optional<size_t> chain_of(int64 hash) const {
    return index_.find(hash, [&](size_t i) { return chains_[i].hash == hash; });
  }
  size_t load(int64 hash);
  Entry& add(rows::Row row, size_t chain);

  const rows::Shape& shape_;
  rows::Rows* out_;
  Damage& damage_;
  const size_t memory_limit_;
  Storage storage_;
  pg::Arena memory_{TopTransactionContext};
  struct Chain {
    int64 hash;
    Entry* first;
  };
  rows::HashIndex index_;
  std::vector<Chain> chains_;
  bool full_ = false, overflowed_ = false, sweeping_ = false;
};

}  // namespace ivm::store
