// In a slot the column "inputs" has Deposit::rows, and "state" has Deposit::hash followed by Deposit::change. All other
// columns are NULL, and so are these two if the slot is empty.
#include "store/escrow.hpp"

#include "plan/layout.hpp"

namespace ivm::store {

Slots::Slots(const catalog::Store& store, const rows::Shape& shape, Storage::Mode mode)
    : storage_(store, shape, mode), row_(shape.width()), first_field_(store.hash_column - 1) {
  for (const size_t column : shape.all()) row_.set(column, rows::Value());
}

rows::Row Slots::row_of(const Deposit* deposit) {
  std::string bytes;
  if (deposit != nullptr) {
    rows::append(bytes, deposit->hash);
    bytes += deposit->change;
  }
  const bool empty = deposit == nullptr;
  row_.set(first_field_ + plan::kGroupRows, {empty ? 0 : Int64GetDatum(deposit->rows), empty});
  row_.set(first_field_ + plan::kGroupState, {empty ? 0 : rows::make_bytes(bytes), empty});
  return row_;
}

bool Slots::is_empty(rows::Row slot) const { return slot.nulls[first_field_ + plan::kGroupState]; }

std::vector<Deposit> Slots::deposits(Snapshot snapshot, pg::Callback<bool(int64)> wanted) {
  std::vector<Deposit> result;
  storage_.probe(std::nullopt, snapshot, [&](rows::Row slot, ItemPointer tid) {
    if (is_empty(slot)) return true;
    std::string_view bytes = rows::contents(slot.values[first_field_ + plan::kGroupState]);
    if (const auto hash = rows::take<int64>(bytes); wanted(hash))
      result.push_back({hash, DatumGetInt64(slot.values[first_field_ + plan::kGroupRows]), std::string(bytes), *tid});
    return true;
  });
  return result;
}

// A row cannot be changed twice in one command.
void Slots::see_own_writes() {
  if (std::exchange(written_, false)) pg::call(CommandCounterIncrement);
}

std::optional<size_t> Slots::fill_empty(const Deposit& deposit) {
  see_own_writes();
  const rows::Row row = row_of(&deposit);
  const Headroom room(storage_.table(), Headroom::kSlots);
  // Consecutive transactions start at consecutive slots, so each tends to start at one that was used long ago.
  const size_t count = storage_.probe_unhashed_from(GetTopTransactionIdIfAny(), [&](rows::Row slot, ItemPointer tid) {
    written_ = is_empty(slot) && storage_.update(tid, row, std::nullopt);
    return !written_;
  });
  return written_ ? std::nullopt : std::optional(count);
}

void Slots::add(const Deposit& deposit) {
  storage_.insert(row_of(&deposit), std::nullopt);
  written_ = true;
}

void Slots::overwrite(Deposit& old, rows::Row row) {
  const Headroom room(storage_.table(), Headroom::kSlots);
  if (!storage_.update(&old.slot, row, std::nullopt)) throw std::logic_error("two writers took the same deposit");
  written_ = true;
}

void Slots::drop_empty() {
  see_own_writes();
  storage_.probe(std::nullopt, SnapshotSelf, [&](rows::Row slot, ItemPointer tid) {
    if (is_empty(slot)) storage_.remove(tid);
    return true;
  });
}

EscrowState state_of_escrow(const catalog::Store& store, Snapshot snapshot) {
  static const auto* const no_columns = new rows::Shape({});
  EscrowState state = EscrowState::kNoSlots;
  Storage storage(store, *no_columns, Storage::Mode::kRead);
  storage.probe(std::nullopt, snapshot, [&](rows::Row slot, ItemPointer) {
    const bool empty = slot.nulls[store.hash_column - 1 + plan::kGroupState];
    state = empty ? EscrowState::kEmptySlots : EscrowState::kDeposits;
    return empty;
  });
  storage.close();
  return state;
}

}  // namespace ivm::store
