#include "store/removal.hpp"

namespace ivm::store {
namespace {

// A scan can miss a row that another transaction is replacing at that moment. So a row counts as missing only after
// this many attempts that met no concurrent change.
constexpr int kUncontendedAttempts = 20;

}  // namespace

// Whether `row` may be written as an update of `old`. A unique index must check only the final state, so a row with a
// different unique key is inserted after all removals instead.
bool Removal::may_replace(rows::Row old, rows::Row row) const {
  const std::vector<size_t>& unique = storage_.store().unique_columns;
  return std::all_of(unique.begin(), unique.end(), [&](size_t column) {
    return shape_.same(column, old[column], row[column], rows::Sameness::kImage);
  });
}

void Removal::probe(int64 hash, pg::Callback<void(rows::Row, ItemPointer)> visit) {
  const pg::Use per_row(scratch_);
  storage_.probe(hash, SnapshotSelf, [&](rows::Row stored, ItemPointer tid) {
    visit(stored, tid);
    scratch_.reset();
    return left_ > 0;
  });
}

// Removes the stored rows that are identical to retracted ones. Where it can, it updates such a row to an added one
// instead, which usually needs no new index entries.
void Removal::remove_identical(std::span<rows::Group> groups, rows::GroupIndex& index) {
  auto added = groups.begin();
  probe(groups[0].hash, [&](rows::Row stored, ItemPointer tid) {
    rows::Group* old = index.find(groups, groups[0].hash, stored);
    if (old == nullptr || old->weight >= 0) return;
    added = std::find_if(added, groups.end(), [](const rows::Group& group) { return group.weight > 0; });
    const bool replaces = added != groups.end() && may_replace(old->key, added->key);
    if (!(replaces ? storage_.update(tid, added->key, added->hash).has_value() : storage_.remove(tid))) {
      contended_ = true;
      return;
    }
    ++old->weight;
    --left_;
    if (replaces) --added->weight;
    updated_ |= replaces;
  });
}

// Matches the remaining retractions by their text. A value with uninitialised bytes has a different binary image each
// time it is computed, but prints the same. The row to retract is either stored, or among the additions, as when a
// transaction inserts a row and then deletes it.
void Removal::remove_same_text(std::span<rows::Group> groups, std::span<int64> wanted) {
  const auto printed = [&](rows::Row row) {
    std::string text;
    for (const size_t column : shape_.all()) shape_.codec(column).print(row[column], text);
    return text;
  };
  std::unordered_multimap<std::string, size_t> missing;
  const auto count_removed = [&](auto entry, int64 copies) {
    left_ -= copies;
    wanted[entry->second] += copies;
    if ((groups[entry->second].weight += copies) == 0) missing.erase(entry);
  };
  for (size_t i = 0; i < groups.size(); ++i, pg::check_interrupts()) {
    if (groups[i].weight < 0) missing.emplace(printed(groups[i].key), i);
  }
  // A row cannot be changed twice in one command.
  if (std::exchange(updated_, false)) pg::call(CommandCounterIncrement);
  probe(groups[0].hash, [&](rows::Row stored, ItemPointer tid) {
    const auto entry = missing.find(printed(stored));
    if (entry == missing.end()) return;
    if (!storage_.remove(tid)) {
      contended_ = true;
      return;
    }
    observe_(stored, -1);
    count_removed(entry, 1);
  });
  for (size_t i = 0; i < groups.size() && left_ > 0; ++i, pg::check_interrupts()) {
    const std::string text = groups[i].weight > 0 ? printed(groups[i].key) : "";
    for (auto entry = missing.find(text); groups[i].weight > 0 && entry != missing.end(); entry = missing.find(text)) {
      const int64 copies = std::min(groups[i].weight, -groups[entry->second].weight);
      groups[i].weight -= copies;
      wanted[i] -= copies;
      count_removed(entry, copies);
    }
  }
}

bool Removal::perform(std::span<rows::Group> groups, std::span<int64> wanted) {
  left_ = 0;
  for (const rows::Group& group : groups) left_ -= std::min<int64>(group.weight, 0);
  if (left_ == 0) return true;
  rows::GroupIndex index(shape_, grouping_);
  index.extend(groups);
  updated_ = false;
  for (int misses = 0; misses < kUncontendedAttempts; misses += contended_ ? 0 : 1) {
    contended_ = false;
    remove_identical(groups, index);
    if (left_ > 0 && !contended_) remove_same_text(groups, wanted);
    if (left_ == 0) return true;
    if (contended_) pg_usleep(100);
    pg::check_interrupts();
  }
  return false;
}

}  // namespace ivm::store
