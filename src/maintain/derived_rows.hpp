// The stored rows of a UNION recursion, behind a cache. DRed visits a row in several rounds, and this reads it once and
// writes it once, as long as work_mem lasts.
#pragma once

#include "maintain/grouper.hpp"
#include "maintain/storage.hpp"
#include "pg/resource.hpp"

namespace ivm::maintain {

class DerivedRows {
 public:
  static constexpr int64 kNeverLive = -1;

  // Rows that are equal but print differently are stored apart. At most one of them is live, that is, in the result.
  struct Entry {
    pg::Row row;
    Entry* next = nullptr;  // with the same hash
    int64 rank = kNeverLive, derivations = 0, support = 0;
    int64 top = 0;  // no derivation has a higher rank
    bool live = false, changed = false;
    std::optional<ItemPointerData> place = std::nullopt;
  };

  // `shape` is that of the recursion's rows, and `stored` that of the table's.
  DerivedRows(const catalog::Store& store, const pg::Shape& shape, const pg::Shape& stored);

  // The group's row, which is added if it is not stored, and the first of all with its hash. They last until the next
  // call.
  std::pair<Entry*, Entry*> find(const Group& group);
  // From now on a row without derivations is removed when it is written.
  void begin_sweep() { sweeping_ = true; }
  // Whether some rows have been written already, so that those without derivations must be found again to be removed.
  bool overflowed() const { return overflowed_; }
  void close();

 private:
  Entry* add(pg::Row row, Entry*& first);
  void write();

  const pg::Shape& shape_;
  Storage storage_;
  pg::Arena memory_{TopTransactionContext};
  pg::ContextResource resource_{memory_};
  std::optional<std::pmr::unordered_map<int64, Entry*>> by_hash_;
  bool overflowed_ = false, sweeping_ = false;
};

}  // namespace ivm::maintain
