#include "query/probe_cache.hpp"

namespace ivm::query {
namespace {

uint64 last_id = 0;

std::vector<rows::Column> columns_in(TupleDesc descriptor) {
  std::vector<rows::Column> columns(descriptor->natts);
  for (int i = 0; i < descriptor->natts; ++i) columns[i].type = TupleDescAttr(descriptor, i)->atttypid;
  return columns;
}

}  // namespace

ProbeCache* ProbeCache::current_ = nullptr;

ProbeCache::Probe::Probe(std::string what, std::vector<rows::Column> key_columns, TupleDesc result)
    : description(std::move(what)), keys(std::move(key_columns)), rows(columns_in(result)), key(keys.width()) {}

ProbeCache::ProbeCache() : innermost_(current_, this), id_(++last_id) {}

ProbeCache* ProbeCache::if_worthwhile(Record& record) {
  constexpr int64 kUncachedLookups = 4, kTrialLookups = 512, kMostLookupsPerHit = 16;
  if (std::exchange(record.cache_id, current_->id_) != current_->id_) record.id = record.lookups = record.hits = 0;
  ++record.lookups;
  return (record.lookups > kUncachedLookups || !current_->answers_.empty()) &&
                 record.lookups < kTrialLookups + kMostLookupsPerHit * record.hits
             ? current_
             : nullptr;
}

ProbeCache::CachedRow* ProbeCache::keep(const rows::Shape& shape, rows::Row row) {
  const size_t width = shape.width();
  if (!arena_) arena_.emplace(TopTransactionContext);
  const pg::Use lasting(*arena_);
  auto* kept = static_cast<CachedRow*>(arena_->take(sizeof(CachedRow) + width * (sizeof(Datum) + sizeof(bool))));
  *kept = {shape.copy(row, kept + 1), nullptr};
  return kept;
}

bool ProbeCache::is_full() const {
  return arena_ &&
         arena_->size() + answers_.size() * (sizeof(Answer) + rows::HashIndex::kBytesEach) > pg::work_mem_bytes();
}

bool ProbeCache::answer(Probe& probe, Record& record, TupleTableSlot* slot, pg::Callback<bool(Emit)> scan, Emit emit) {
  if (record.id == 0) record.id = ids_.emplace(probe.description, ids_.size() + 1).first->second;
  const uint64 hash =
      rows::Codec::combine(record.id, probe.keys.hash(probe.key, probe.keys.all(), rows::Sameness::kImage));
  const auto known = index_.find(hash, [&](size_t i) {
    return answers_[i].hash == hash && answers_[i].probe == record.id && probe.keys.same(answers_[i].key, probe.key);
  });
  if (known) {
    ++record.hits;
    for (const CachedRow* kept = answers_[*known].first; kept != nullptr; kept = kept->next) {
      pg::check_interrupts();
      ExecClearTuple(slot);
      for (const size_t column : probe.rows.all()) {
        slot->tts_values[column] = kept->row.values[column];
        slot->tts_isnull[column] = kept->row.nulls[column];
      }
      if (!emit(ExecStoreVirtualTuple(slot))) return false;
    }
    return true;
  }
  if (is_full()) return scan(emit);

  // The scan continues after `emit` has had enough, because only a complete result can be cached.
  CachedRow head{keep(probe.keys, probe.key)->row, nullptr}, *last = &head;
  bool wanted = true, fits = true;
  scan([&](TupleTableSlot* found) {
    fits = fits && !is_full();
    if (fits) last = last->next = keep(probe.rows, {found->tts_values, found->tts_isnull});
    wanted = wanted && emit(found);
    return wanted || fits;
  });
  if (!fits) return wanted;
  answers_.push_back({hash, record.id, head.row, head.next});
  index_.add([&](size_t i) { return answers_[i].hash; });
  return wanted;
}

}  // namespace ivm::query
