// The escrow of a table of groups. A writer that finds a group's row busy may leave its change there as a *deposit*,
// instead of waiting. The next writer that gets the row *settles* the group's deposits: it adds them to the row, and
// removes them. Readers add the deposits that they see, so every snapshot sees each change exactly once.
//
// A deposit lies in a *slot*: a row of the backing table whose hash is NULL. A settled slot is emptied and used again,
// so that all these writes are heap-only updates, and need no VACUUM. operators/escrow.hpp has the rules for writers.
#pragma once

#include "store/storage.hpp"

namespace ivm::store {

struct Deposit {
  int64 hash;          // of its group
  int64 rows;          // the change in the group's number of input rows
  std::string change;  // the group's key, and the changes to its accumulators
  ItemPointerData slot = {};
};

class Slots {
 public:
  // `shape` is that of the backing table.
  Slots(const catalog::Store& store, const rows::Shape& shape, Storage::Mode mode);
  // Must be called unless there was an error.
  void close() { storage_.close(); }

  // The deposits that an MVCC snapshot sees, of the groups whose hash `wanted` accepts.
  std::vector<Deposit> deposits(Snapshot snapshot, pg::Callback<bool(int64)> wanted);
  // See Storage::writer_of.
  std::optional<TransactionId> writer_of(Deposit& deposit) { return storage_.writer_of(&deposit.slot); }

  // Puts a deposit into an empty slot that nobody else is writing. If there is none, returns how many slots there are.
  std::optional<size_t> fill_empty(const Deposit& deposit);
  void add(const Deposit& deposit);
  // The caller of these two must know that nobody else has changed the old deposit.
  void replace(Deposit& old, const Deposit& deposit) { overwrite(old, row_of(&deposit)); }
  void empty(Deposit& old) { overwrite(old, row_of(nullptr)); }
  // Deletes the empty slots that nobody is writing.
  void drop_empty();

 private:
  rows::Row row_of(const Deposit* deposit);
  bool is_empty(rows::Row slot) const;
  void overwrite(Deposit& old, rows::Row row);
  void see_own_writes();

  Storage storage_;
  rows::RowBuffer row_;
  const size_t first_field_;
  bool written_ = false;  // by the current command
};

enum class EscrowState { kNoSlots, kEmptySlots, kDeposits };
// What an MVCC snapshot sees in the escrow. It needs only the table's catalog entries, and not its view's plan.
EscrowState state_of_escrow(const catalog::Store& store, Snapshot snapshot);

}  // namespace ivm::store
