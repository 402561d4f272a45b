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

int64 KeyImages::read(std::string_view& in, Counts& counts) {
  int64 total = 0;
  for (auto left = rows::take<uint32>(in); left > 0; --left) {
    const std::string key_image(rows::take(in, rows::take<uint32>(in)));
    const auto count = rows::take<int64>(in);
    counts[key_image] += count;
    total += count;
  }
  return total;
}

void KeyImages::write(const Counts& counts, std::string& out) {
  rows::append(out, static_cast<uint32>(counts.size()));
  for (const auto& [key_image, count] : counts) {
    rows::append(out, static_cast<uint32>(key_image.size()));
    out += key_image;
    rows::append(out, count);
  }
}

KeyImages::Counts KeyImages::changes() const {
  Counts counts = others_;
  counts[image([&](size_t i) { return first_[columns_[i]]; })] += first_count_;
  return counts;
}

void KeyImages::save(std::string& out) const { write(changes(), out); }

void KeyImages::load(std::string_view& in) { read(in, others_); }

// The stored state lists each image and its count, except for the image that is shown. That has all the remaining rows.
void KeyImages::revise(Revision& group, int64 rows, rows::RowBuffer& keys) const {
  Counts counts = changes();
  if (group.exists) rows -= read(group.old_state, counts);
  const std::string shown = image([&](size_t i) { return keys[i]; });
  counts[shown] += rows;
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  if (counts.erase(shown) == 0 && !counts.empty()) {
    std::string_view next = counts.begin()->first;
    for (size_t i = 0; i < columns_.size(); ++i) keys.set(i, input_.codec(columns_[i]).read(next));
    counts.erase(counts.begin());
  }
  write(counts, group.new_state);
}

}  // namespace ivm::aggregates
