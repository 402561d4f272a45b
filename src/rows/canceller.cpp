#include "rows/canceller.hpp"

namespace ivm::rows {

void Canceller::put(Row row, int64 weight) {
  // A short list is not worth the table.
  constexpr int64 kFewRows = 1000;
  constexpr size_t kMostPlaces = 1U << 17U;
  if (places_.empty() && stored_->size() < kFewRows) return stored_->put(row, weight);
  if (places_.empty()) places_.resize(std::min(kMostPlaces, pg::work_mem_bytes() / sizeof(Waiting)));
  const Shape& shape = stored_->shape();
  image_.clear();
  for (const size_t column : shape.all()) shape.codec(column).write(row[column], image_);
  Waiting& waiting = places_[hash_of(image_) % places_.size()];
  if (waiting.weight != 0 && waiting.image == image_) {
    if ((waiting.weight += weight) == 0) release(waiting);
    return;
  }
  store(waiting);
  if (bytes_ + image_.size() > pg::work_mem_bytes()) return stored_->put(row, weight);
  waiting = {image_, weight};
  bytes_ += image_.size();
}

void Canceller::store(Waiting& waiting) {
  const Shape& shape = stored_->shape();
  if (waiting.weight != 0) {
    std::string_view image = waiting.image;
    for (const size_t column : shape.all()) row_.set(column, shape.codec(column).read(image));
    stored_->put(row_, waiting.weight);
  }
  release(waiting);
}

void Canceller::release(Waiting& waiting) { bytes_ -= std::exchange(waiting, {}).image.size(); }

Delta Canceller::finish() {
  pg::Arena scratch;
  for (Waiting& waiting : places_) {
    const pg::Use per_row(scratch);
    store(waiting);
    scratch.reset();
  }
  places_ = {};
  return net(or_null(stored_));
}

}  // namespace ivm::rows
