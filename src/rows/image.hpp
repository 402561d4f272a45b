// A row as a string of bytes: the images of its values, one after the other.
#pragma once

#include "rows/rows.hpp"

namespace ivm::rows {

inline std::string image_of(const Shape& shape, Row row) {
  std::string image;
  for (const size_t column : shape.all()) shape.codec(column).write(row[column], image);
  return image;
}

inline void read_image(const Shape& shape, std::string_view image, RowBuffer& row) {
  for (const size_t column : shape.all()) row.set(column, shape.codec(column).read(image));
}

}  // namespace ivm::rows
