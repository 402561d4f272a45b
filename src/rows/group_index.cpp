#include "rows/group_index.hpp"

namespace ivm::rows {

Grouping Grouping::rows(const Shape& shape, std::vector<size_t> hashed, Sameness hash_by) {
  Grouping result{std::move(hashed), hash_by, {}};
  result.compared.reserve(shape.width());
  for (const size_t column : shape.all()) result.compared.emplace_back(column, Sameness::kImage);
  return result;
}

bool GroupIndex::Less::operator()(const Key& a, const Key& b) const {
  if (a.first != b.first) return a.first < b.first;
  for (const auto& [column, sameness] : grouping.compared) {
    if (sameness == Sameness::kImage) continue;
    if (const int order = shape.codec(column).order(a.second[column], b.second[column]); order != 0) return order < 0;
  }
  return false;
}

inline bool GroupIndex::matches(const Group& group, Row row) const {
  for (const auto& [column, sameness] : grouping_.compared) {
    if (!shape_.same(column, group.key[column], row[column], sameness)) return false;
  }
  return true;
}

GroupIndex::Key GroupIndex::key_of(Row row) const {
  uint64 hash = 0;
  for (const auto& [column, sameness] : grouping_.compared)
    hash = Codec::combine(hash, row.nulls[column] ? 1 : shape_.codec(column).hash(row.values[column], sameness));
  return {hash, row};
}

void GroupIndex::switch_to_tree() {
  tree_.emplace(Less{shape_, grouping_});
  by_hash_ = {};
  size_ = 0;
}

void GroupIndex::extend(std::span<const Group> groups) {
  // Only Grouper::drain adds many groups at once, and those all have the same hash.
  if (!tree_ && groups.size() - size_ > kMostWithOneHash) switch_to_tree();
  if (!tree_) {
    for (; size_ < groups.size(); ++size_) by_hash_.add([&](size_t i) { return groups[i].hash; });
    return;
  }
  pg::Arena scratch;
  const pg::Use per_group(scratch);
  for (; size_ < groups.size(); ++size_, scratch.reset()) {
    pg::check_interrupts();
    tree_->emplace(key_of(groups[size_].key), size_);
  }
}

Group* GroupIndex::find(std::span<Group> groups, int64 hash, Row row) {
  if (tree_) {
    const auto [first, last] = tree_->equal_range(key_of(row));
    const auto found = std::find_if(first, last, [&](const auto& entry) { return matches(groups[entry.second], row); });
    return found != last ? &groups[found->second] : nullptr;
  }
  size_t tried = 0;
  const std::optional<size_t> found = by_hash_.find(hash, [&](size_t i) {
    if (groups[i].hash != hash) return false;
    ++tried;
    return matches(groups[i], row);
  });
  if (tried > kMostWithOneHash) {
    switch_to_tree();
    extend(groups);
  }
  return found ? &groups[*found] : nullptr;
}

}  // namespace ivm::rows
