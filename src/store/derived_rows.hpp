// The stored rows of a UNION recursion, behind a cache. DRed visits a row in several rounds, and this reads it once and
// writes it once, as long as work_mem lasts. A build has maintenance_work_mem: what it writes at once is in order.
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
  // Rows that are equal but print differently are stored apart. At most one of them is live, that is, in the result.
  struct Entry : State {
    rows::Row row;
    size_t chain = 0;
    Entry* next = nullptr;                          // with the same hash
    bool touched = false, lost_derivation = false;  // in the round in progress
    State stored = {};
    std::optional<ItemPointerData> tid = std::nullopt;
  };

  // `shape` is that of the recursion's rows, and `stored` that of the table's. `out`, unless it is null, receives the
  // rows that come and go.
  DerivedRows(const catalog::Store& store, const rows::Shape& shape, const rows::Shape& stored, rows::Rows* out,
              Damage& damage);

  // A row with its hash. It is added if it is not stored, and lasts until write().
  Entry& find(int64 hash, rows::Row row);
  bool has(int64 hash) const { return chain_of(hash).has_value(); }
  int64 hash_of(const Entry& entry) const { return chains_[entry.chain].hash; }
  // The first of the rows that have the same hash.
  const Entry* first_with_same_hash(const Entry& entry) const { return chains_[entry.chain].first; }

  bool is_full() const { return full_; }
  // Empties the cache.
  void write();
  // From now on a row without derivations is removed when it is written.
  void begin_sweep() { sweeping_ = true; }
  // Whether some rows have been written already, so that those without derivations must be found again to be removed.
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
