#include "maintain/derived_rows.hpp"

#include "pg/session.hpp"
#include "plan/layout.hpp"

namespace ivm::maintain {

DerivedRows::DerivedRows(const catalog::Store& store, const pg::Shape& shape, const pg::Shape& stored)
    : shape_(shape), storage_(store, stored, Storage::Mode::kChange), by_hash_(&resource_) {}

DerivedRows::Entry* DerivedRows::add(pg::Row row, Entry*& first) {
  const pg::Use lasting(memory_);
  const size_t width = shape_.width();
  char* room = pg::allocate<char>(sizeof(Entry) + width * (sizeof(Datum) + sizeof(bool)));
  auto* values = reinterpret_cast<Datum*>(room + sizeof(Entry));
  auto* nulls = reinterpret_cast<bool*>(values + width);
  for (const size_t column : shape_.all()) {
    nulls[column] = row.nulls[column];
    if (!nulls[column]) values[column] = shape_.codec(column).copy(row.values[column]);
  }
  return first = new (room) Entry{{values, nulls}, first};
}

std::pair<DerivedRows::Entry*, DerivedRows::Entry*> DerivedRows::find(const Group& group) {
  if (memory_.size() > pg::work_mem_bytes()) write();
  const auto [known, fresh] = by_hash_->try_emplace(group.hash, nullptr);
  Entry*& first = known->second;
  if (fresh) {
    storage_.probe(group.hash, SnapshotSelf, [&](pg::Row stored, ItemPointer place) {
      const auto number = [&](size_t field) { return DatumGetInt64(stored.values[shape_.width() + field]); };
      Entry& entry = *add(stored, first);
      entry.rank = number(plan::kRank);
      entry.derivations = number(plan::kDerivations);
      entry.support = number(plan::kSupport);
      entry.top = number(plan::kTopRank);
      entry.live = DatumGetBool(stored.values[shape_.width() + plan::kLive]);
      entry.place = *place;
      return true;
    });
  }
  Entry* own = first;
  while (own != nullptr && !shape_.same(group.key, own->row)) own = own->next;
  if (own == nullptr) own = add(group.key, first);
  return {own, first};
}

// Until the end a deleted row is kept even without derivations, to be known if it comes back.
void DerivedRows::write() {
  const size_t width = shape_.width();
  pg::RowBuffer row(width + plan::kTopRank + 1);
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  for (const auto& [hash, first] : *by_hash_) {
    pg::check_interrupts();
    for (Entry* entry = first; entry != nullptr; entry = entry->next, scratch.reset()) {
      const bool gone = entry->derivations == 0 && (sweeping_ || entry->rank == kNeverLive);
      if (gone && entry->place && !storage_.remove(&*entry->place)) report_damage();
      if (gone || !entry->changed) continue;
      row.assign(entry->row, width);
      row.set(width + plan::kRank, entry->rank);
      row.set(width + plan::kRowHash, hash);
      row.set(width + plan::kLive, {BoolGetDatum(entry->live), false});
      row.set(width + plan::kDerivations, entry->derivations);
      row.set(width + plan::kSupport, entry->support);
      row.set(width + plan::kTopRank, entry->top);
      if (!entry->place) {
        storage_.insert(row, hash);
      } else if (!storage_.update(&*entry->place, row, hash)) {
        report_damage();
      }
    }
  }
  pg::LatestSnapshot::advance();
  by_hash_.reset();
  memory_.reset();
  by_hash_.emplace(&resource_);
  overflowed_ = true;
}

void DerivedRows::close() {
  write();
  storage_.close();
}

}  // namespace ivm::maintain
