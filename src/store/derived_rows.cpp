#include "store/derived_rows.hpp"

#include "pg/session.hpp"
#include "plan/layout.hpp"

namespace ivm::store {

DerivedRows::DerivedRows(const catalog::Store& store, const rows::Shape& shape, const rows::Shape& stored,
                         rows::Rows* out, Damage& damage)
    : shape_(shape),
      out_(out),
      damage_(damage),
      memory_limit_(
          std::max(pg::work_mem_bytes(), out == nullptr ? static_cast<size_t>(maintenance_work_mem) * 1024 : 0)),
      storage_(store, stored, Storage::Mode::kChange) {}

DerivedRows::Entry& DerivedRows::add(rows::Row row, size_t chain) {
  const pg::Use lasting(memory_);
  auto* space = static_cast<Entry*>(memory_.take(sizeof(Entry) + shape_.width() * (sizeof(Datum) + sizeof(bool))));
  Entry*& first = chains_[chain].first;
  first = new (space) Entry{{}, shape_.copy(row, space + 1), chain, first};
  full_ = memory_.size() + chains_.size() * (sizeof(Chain) + rows::HashIndex::kBytesEach) > memory_limit_;
  return *first;
}

size_t DerivedRows::load(int64 hash) {
  const size_t chain = chains_.size();
  chains_.push_back({hash, nullptr});
  index_.add([&](size_t i) { return chains_[i].hash; });
  storage_.probe(hash, SnapshotSelf, [&](rows::Row stored, ItemPointer tid) {
    const auto number = [&](size_t field) { return DatumGetInt64(stored.values[shape_.width() + field]); };
    Entry& entry = add(stored, chain);
    entry.rank = number(plan::kRank);
    entry.derivations = number(plan::kDerivations);
    entry.support = number(plan::kSupport);
    entry.top_rank = number(plan::kTopRank);
    entry.live = DatumGetBool(stored.values[shape_.width() + plan::kLive]);
    entry.stored = entry;
    entry.tid = *tid;
    return true;
  });
  return chain;
}

DerivedRows::Entry& DerivedRows::find(int64 hash, rows::Row row) {
  const std::optional<size_t> known = chain_of(hash);
  const size_t chain = known ? *known : load(hash);
  for (Entry* entry = chains_[chain].first; entry != nullptr; entry = entry->next) {
    if (shape_.same(row, entry->row)) return *entry;
  }
  return add(row, chain);
}

// Until the sweep, a deleted row stays stored even without derivations, so that it is recognised if it is derived
// again.
void DerivedRows::write() {
  const size_t width = shape_.width();
  rows::RowBuffer row(width + plan::kTopRank + 1);
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  std::sort(chains_.begin(), chains_.end(), [](const Chain& a, const Chain& b) { return a.hash < b.hash; });
  for (const auto& [hash, first] : chains_) {
    pg::check_interrupts();
    for (Entry* entry = first; entry != nullptr; entry = entry->next, scratch.reset()) {
      if (out_ != nullptr && entry->live != entry->stored.live) out_->put(entry->row, entry->live ? 1 : -1);
      const bool gone = entry->derivations == 0 && (sweeping_ || entry->rank == kNeverLive);
      if (gone && entry->tid && !storage_.remove(&*entry->tid)) damage_.note();
      if (gone || entry->stored == *entry) continue;
      row.assign(entry->row, width);
      row.set(width + plan::kRank, entry->rank);
      row.set(width + plan::kRowHash, hash);
      row.set(width + plan::kLive, {BoolGetDatum(entry->live), false});
      row.set(width + plan::kDerivations, entry->derivations);
      row.set(width + plan::kSupport, entry->support);
      row.set(width + plan::kTopRank, entry->top_rank);
      if (!entry->tid) {
        storage_.insert(row, hash);
      } else if (!storage_.update(&*entry->tid, row, hash)) {
        damage_.note();
      }
    }
  }
  pg::LatestSnapshot::advance();
  index_ = {};
  chains_.clear();
  memory_.reset();
  full_ = false;
  overflowed_ = true;
}

void DerivedRows::close() {
  if (out_ != nullptr) out_->netted = !overflowed_;
  write();
  storage_.close();
}

}  // namespace ivm::store
