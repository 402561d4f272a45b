#include "store/locator.hpp"

namespace ivm::store {

Datum boxed(const rows::Shape& shape, size_t column, rows::Value value) {
  std::string image;
  rows::append(image, shape.columns()[column].type);
  shape.codec(column).write(value, image);
  return rows::make_bytes(image);
}

int64 whole_row_hash(rows::Row row, size_t width, pg::Callback<const rows::Codec*(size_t)> codec) {
  std::string text;
  for (size_t column = 0; column < width; ++column) {
    if (const rows::Codec* own = codec(column)) own->print(row[column], text);
  }
  return static_cast<int64>(rows::hash_of(text));
}

int64 locator_hash(const catalog::Store& store, const rows::Shape& shape, rows::Row row) {
  const std::vector<size_t>& columns = store.identity;
  const auto is_boxed = [&](size_t column) { return shape.codec(column).anonymous(); };
  if (store.locator != InvalidOid && columns.empty())
    return whole_row_hash(row, shape.width(), [&](size_t i) { return is_boxed(i) ? nullptr : &shape.codec(i); });
  if (std::none_of(columns.begin(), columns.end(), is_boxed))
    return static_cast<int64>(shape.hash(row, columns, rows::Sameness::kImage));
  const rows::Codec bytes(BYTEAOID, -1, InvalidOid);
  return static_cast<int64>(rows::Codec::hash_row(columns.size(), rows::Sameness::kImage, [&](size_t i) {
    const size_t column = columns[i];
    if (!is_boxed(column) || row.nulls[column]) return std::pair(&shape.codec(column), row[column]);
    return std::pair(&bytes, rows::Value{boxed(shape, column, row[column]), false});
  }));
}

}  // namespace ivm::store
