#include "aggregates/buffering.hpp"

namespace ivm::aggregates {

void Buffering::keep(rows::Row row, int64 weight) {
  constexpr size_t kEmptyList = 1024, kPerValue = 32;
  const rows::Shape& shape = *spec_.arguments;
  size_t size = 0;
  if (!changed_) {
    changed_ = std::make_shared<rows::Rows>(spec_.arguments);
    size = kEmptyList;
  }
  rows::RowBuffer own(shape.width());
  for (const size_t i : shape.all()) {
    rows::Value value = row[spec_.args[i]];
    size += kPerValue + (value.null ? 0 : shape.codec(i).size(value.datum));
    own.set(i, value);
  }
  changed_->put(own, weight);
  bytes = std::min(bytes + size, pg::work_mem_bytes());
}

}  // namespace ivm::aggregates
