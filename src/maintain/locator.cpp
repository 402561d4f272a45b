#include "maintain/locator.hpp"

namespace ivm::maintain {

Datum boxed(const pg::Shape& shape, size_t column, pg::Value value) {
  std::string image;
  pg::append(image, shape.columns()[column].type);
  shape.codec(column).write(value, image);
  return pg::make_bytes(image);
}

int64 whole_row_hash(pg::Row row, size_t width, pg::Callback<const pg::Codec*(size_t)> codec) {
  std::string text;
  for (size_t column = 0; column < width; ++column) {
    if (const pg::Codec* own = codec(column)) own->print(row[column], text);
  }
  return static_cast<int64>(pg::hash_of(text));
}

int64 locator_hash(const catalog::Store& store, const pg::Shape& shape, pg::Row row) {
  const std::vector<size_t>& columns = store.identity;
  const auto is_boxed = [&](size_t column) { return shape.codec(column).anonymous(); };
  if (store.locator != InvalidOid && columns.empty())
    return whole_row_hash(row, shape.width(), [&](size_t i) { return is_boxed(i) ? nullptr : &shape.codec(i); });
  if (std::none_of(columns.begin(), columns.end(), is_boxed))
    return static_cast<int64>(shape.hash(row, columns, pg::Sameness::kImage));
  const pg::Codec bytes(BYTEAOID, -1, InvalidOid);
  return static_cast<int64>(pg::Codec::hash_row(columns.size(), pg::Sameness::kImage, [&](size_t i) {
    const size_t column = columns[i];
    if (!is_boxed(column) || row.nulls[column]) return std::pair(&shape.codec(column), row[column]);
    return std::pair(&bytes, pg::Value{boxed(shape, column, row[column]), false});
  }));
}

}  // namespace ivm::maintain
