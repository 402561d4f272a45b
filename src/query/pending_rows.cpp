#include "query/pending_rows.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace ivm::query {

PendingRows::Index::const_iterator PendingRows::find(rows::Row row, uint64 hash) const {
  for (auto at = by_image_.lower_bound({hash, 0}); at != by_image_.end() && at->first == hash; ++at) {
    if (shape_->same(entries_[at->second].row, row)) return at;
  }
  return by_image_.end();
}

std::optional<uint32> PendingRows::hash_of(const Key& key, rows::Row row) const {
  uint32 hash = 0;
  for (const auto& [column, function, collation] : key) {
    const auto [value, null] = row[column];
    if (null && function != InvalidOid) return std::nullopt;
    hash = hash_combine(hash, null                     ? 1
                              : function != InvalidOid ? pg::call(OidFunctionCall1Coll, function, collation, value)
                                                       : shape_->codec(column).hash(value, rows::Sameness::kEquality));
  }
  return hash;
}

// A value may point into the TOAST table of a table that it was read from. Once that is unlocked, it can be truncated.
uint32 PendingRows::store(rows::Row row) {
  rows::RowBuffer inline_values(shape_->width());
  inline_values.assign(row, shape_->width());
  for (const size_t i : shape_->indirect()) {
    if (rows::is_external(shape_->codec(i), row[i])) inline_values.set(i, rows::fetched(row[i]));
  }
  if (unused_.empty()) {
    unused_.push_back(entries_.size());
    entries_.emplace_back();
  }
  const uint32 position = unused_.back();
  unused_.pop_back();
  {
    const pg::Use own(memory_);
    entries_[position].row = shape_->copy(inline_values);
  }
  for (auto& [key, index] : by_key_) {
    if (const std::optional<uint32> hash = hash_of(key, row)) index.emplace(*hash, position);
  }
  return position;
}

void PendingRows::release(Index::const_iterator found) {
  const uint32 position = found->second;
  const rows::Row row = entries_[position].row;
  for (auto& [key, index] : by_key_) {
    if (const std::optional<uint32> hash = hash_of(key, row)) index.erase({*hash, position});
  }
  for (const size_t i : shape_->indirect()) {
    if (!row.nulls[i]) pfree(DatumGetPointer(row.values[i]));
  }
  pfree(const_cast<Datum*>(row.values));
  by_image_.erase(found);
  unused_.push_back(position);
}

void PendingRows::add(rows::Row row, int64 weight) {
  constexpr size_t kBytesPerIndexEntry = 56;
  if (!whole_ || weight == 0) return;
  const uint64 hash = shape_->hash(row, shape_->all(), rows::Sameness::kImage);
  auto found = find(row, hash);
  if (found == by_image_.end()) found = by_image_.emplace(hash, store(row)).first;
  int64& total = entries_[found->second].weight;
  removals_ += (total + weight < 0 ? 1 : 0) - (total < 0 ? 1 : 0);
  if ((total += weight) == 0) release(found);
  const size_t bookkeeping = entries_.size() * (sizeof(Entry) + (1 + by_key_.size()) * kBytesPerIndexEntry);
  whole_ = memory_.size() + bookkeeping <= get_hash_memory_limit();
}

void PendingRows::for_each(rows::Consumer consume) const {
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  for (const Entry& entry : entries_) {
    pg::check_interrupts();
    if (entry.weight != 0) consume(entry.row, entry.weight);
    scratch.reset();
  }
}

const PendingRows::Entry* PendingRows::find_removed(rows::Row row) const {
  if (removals_ == 0) return nullptr;
  const auto found = find(row, shape_->hash(row, shape_->all(), rows::Sameness::kImage));
  return found != by_image_.end() && entries_[found->second].weight < 0 ? &entries_[found->second] : nullptr;
}

std::vector<const PendingRows::Entry*> PendingRows::with_hash(const Key& key, uint32 hash) const {
  std::vector<const Entry*> result;
  if (key.empty()) {
    for (const Entry& entry : entries_) {
      if (entry.weight != 0) result.push_back(&entry);
    }
    return result;
  }
  auto known = by_key_.find(key);
  if (known == by_key_.end()) {
    Index index;
    for (const auto& [image, position] : by_image_) {
      pg::check_interrupts();
      if (const std::optional<uint32> own = hash_of(key, entries_[position].row)) index.emplace(*own, position);
    }
    known = by_key_.emplace(key, std::move(index)).first;
  }
  for (auto at = known->second.lower_bound({hash, 0}); at != known->second.end() && at->first == hash; ++at)
    result.push_back(&entries_[at->second]);
  return result;
}

void add_overlay(Overlays& overlays, Oid table, const rows::Rows& delta) {
  std::shared_ptr<PendingRows>& pending = overlays[table];
  const auto add = [&](rows::Row row, int64 weight) { pending->add(row, weight); };
  if (!pending || (pending.use_count() > 1 && pending->is_whole())) {
    const std::shared_ptr<PendingRows> old = std::exchange(pending, std::make_shared<PendingRows>(delta.shape_ptr()));
    if (old) old->for_each(add);
  }
  delta.for_each(add);
}

}  // namespace ivm::query
