#include "aggregates/key_images.hpp"

namespace ivm::aggregates {

std::string KeyImages::image(const std::function<rows::Value(size_t)>& key) const {
  std::string result;
  for (size_t i = 0; i < columns_.size(); ++i) input_.codec(columns_[i]).write(key(i), result);
  return result;
}

void KeyImages::add(rows::Row row, int64 weight) {
  const auto same = [&](size_t column) {
    return input_.same(column, row[column], first_[column], rows::Sameness::kImage);
  };
  if (std::all_of(columns_.begin(), columns_.end(), same)) {
    first_count_ += weight;
    return;
  }
  const std::string key_image = image([&](size_t i) { return row[columns_[i]]; });
  const auto [entry, is_new] = others_.try_emplace(key_image, 0);
  const size_t size = sizeof *entry + key_image.size();
  bytes_ += is_new ? size : 0;
  if ((entry->second += weight) != 0) return;
  bytes_ -= size;
  others_.erase(entry);
}

// The stored state lists each image and its count, except for the image that is shown. That has all the remaining rows.
void KeyImages::revise(Revision& group, int64 rows, rows::RowBuffer& keys) const {
  std::map<std::string, int64> counts = others_;
  counts[image([&](size_t i) { return first_[columns_[i]]; })] += first_count_;
  for (auto left = group.exists ? rows::take<uint32>(group.old_state) : 0; left > 0; --left) {
    const std::string key_image(rows::take(group.old_state, rows::take<uint32>(group.old_state)));
    const auto count = rows::take<int64>(group.old_state);
    counts[key_image] += count;
    rows -= count;
  }
  const std::string shown = image([&](size_t i) { return keys[i]; });
  counts[shown] += rows;
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  if (counts.erase(shown) == 0 && !counts.empty()) {
    std::string_view next = counts.begin()->first;
    for (size_t i = 0; i < columns_.size(); ++i) keys.set(i, input_.codec(columns_[i]).read(next));
    counts.erase(counts.begin());
  }
  rows::append(group.new_state, static_cast<uint32>(counts.size()));
  for (const auto& [key_image, count] : counts) {
    rows::append(group.new_state, static_cast<uint32>(key_image.size()));
    group.new_state += key_image;
    rows::append(group.new_state, count);
  }
}

}  // namespace ivm::aggregates
