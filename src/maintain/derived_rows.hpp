// The stored rows of a UNION recursion, behind a cache. DRed visits a row in several rounds, and this reads it once and
// writes it once, as long as work_mem lasts.
#pragma once

#include "maintain/grouper.hpp"
#include "maintain/storage.hpp"
#include "pg/hash_index.hpp"

namespace ivm::maintain {

class DerivedRows {
 public:
  static constexpr int64 kNeverLive = -1;

  struct State {
    int64 rank = kNeverLive, derivations = 0, support = 0;
    int64 top = 0;  // no derivation has a higher rank
    bool live = false;
    bool operator==(const State&) const = default;
  };
  // Rows that are equal but print differently are stored apart. At most one of them is live, that is, in the result.
  struct Entry : State {
    pg::Row row;
    Entry* next = nullptr;  // with the same hash
    State stored = {};
    std::optional<ItemPointerData> place = std::nullopt;
  };

  // `shape` is that of the recursion's rows, and `stored` that of the table's. `out`, unless it is null, receives the
  // rows that come and go.
  DerivedRows(const catalog::Store& store, const pg::Shape& shape, const pg::Shape& stored, pg::Rows* out);

  // The first of the rows that have a hash. They last until the next call.
  Entry*& with_hash(int64 hash);
  // A row among those, which is added if it is not stored.
  Entry& find(pg::Row row, Entry*& first);
  // From now on a row without derivations is removed when it is written.
  void begin_sweep() { sweeping_ = true; }
  // Whether some rows have been written already, so that those without derivations must be found again to be removed.
  bool overflowed() const { return overflowed_; }
  void close();

 private:
  Entry* add(pg::Row row, Entry*& first);
  void write();

  const pg::Shape& shape_;
  pg::Rows* out_;
  Storage storage_;
  pg::Arena memory_{TopTransactionContext};
  struct Chain {
    int64 hash;
    Entry* first;
  };
  pg::HashIndex index_;
  std::vector<Chain> chains_;
  bool overflowed_ = false, sweeping_ = false;
};

}  // namespace ivm::maintain
