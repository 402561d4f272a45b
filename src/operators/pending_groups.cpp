#include "operators/pending_groups.hpp"

#include "rows/image.hpp"

namespace ivm::operators {

bool PendingGroups::find(const rows::Shape& shape, int64 hash, Test is_it, rows::RowBuffer& row) {
  const auto [first, last] = images_.equal_range(hash);
  for (found_ = first; found_ != last; ++found_) {
    rows::read_image(shape, found_->second, row);
    if (is_it(row)) return true;
  }
  return false;
}

void PendingGroups::forget_found() {
  if (is_whole()) bytes_ -= kBytesPerEntry + found_->second.size();
  images_.erase(found_);
}

void PendingGroups::add(const rows::Shape& shape, int64 hash, rows::Row row) {
  if (is_whole()) bytes_ += kBytesPerEntry + images_.emplace(hash, rows::image_of(shape, row))->second.size();
}

}  // namespace ivm::operators
