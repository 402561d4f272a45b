// A row as a string of bytes, by which a read matches the rows that it computes with those that are stored.
#pragma once

#include "rows/rows.hpp"

namespace ivm::read {

using RowConsumer = pg::Callback<void(rows::Row)>;

inline std::string image_of(const rows::Shape& shape, rows::Row row) {
  std::string image;
  for (const size_t column : shape.all()) shape.codec(column).write(row[column], image);
  return image;
}

inline void read_image(const rows::Shape& shape, std::string_view image, rows::RowBuffer& row) {
  for (const size_t column : shape.all()) row.set(column, shape.codec(column).read(image));
}

}  // namespace ivm::read
