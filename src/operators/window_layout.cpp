#include "operators/window_layout.hpp"

namespace ivm::operators {

WindowLayout::WindowLayout(const algebra::Rel& rel, rows::ShapePtr stored, bool foreign_bytes)
    : shape(std::move(stored)),
      functions(rel.as<algebra::Window>()->functions.size()),
      passed(rel.cols.size() - functions) {
  const algebra::Window& window = *rel.as<algebra::Window>();
  for (const algebra::SortKey& key : window.sequence.value()) {
    const size_t column = algebra::position(rel.cols, key.col);
    order.push_back(store::sort_column(column, key.direction));
    if (shape->codec(column).is_varlena()) varying_.push_back(column);
  }
  order.push_back({.column = field(plan::kWindowArrival), .nullable = false});
  for (const algebra::Key& key : window.keys) {
    if (!key.dependent) keys_.push_back(algebra::position(rel.cols, key.col));
  }
  algebra::ColSet arguments;
  for (const algebra::Window::Function& function : window.functions) arguments.merge(function.call.columns());
  for (const algebra::Col col : arguments) arguments_.push_back(algebra::position(rel.cols, col));
  for (size_t column = 0; column < passed; ++column)
    (foreign_bytes && rows::may_be_padded(shape->columns()[column].type) ? padded_ : hashed_).push_back(column);
}

int64 WindowLayout::partition_of(rows::Row row) const {
  return static_cast<int64>(shape->hash(row, keys_, rows::Sameness::kEquality) << 1U);
}

bool WindowLayout::has_long_key(rows::Row row) const {
  return std::ranges::any_of(varying_,
                             [&](size_t column) { return !rows::is_short(shape->codec(column), row[column]); });
}

void WindowLayout::complete(rows::RowBuffer& row, int64 arrival) const {
  row.set(field(plan::kWindowHash), hash_of(row));
  row.set(field(plan::kWindowPart), partition_of(row) + (has_long_key(row) ? 1 : 0));
  row.set(field(plan::kWindowArrival), arrival);
}

bool WindowLayout::same_input(rows::Row a, rows::Row b) const {
  const auto same_image = [&](size_t column) {
    return shape->same(column, a[column], b[column], rows::Sameness::kImage);
  };
  const auto same_text = [&](size_t column) {
    std::string first, second;
    shape->codec(column).print(a[column], first);
    shape->codec(column).print(b[column], second);
    return first == second;
  };
  return std::ranges::all_of(hashed_, same_image) &&
         std::ranges::all_of(padded_, [&](size_t column) { return same_image(column) || same_text(column); });
}

bool WindowLayout::same_partition(rows::Row a, rows::Row b) const {
  return std::ranges::all_of(
      keys_, [&](size_t column) { return shape->same(column, a[column], b[column], rows::Sameness::kEquality); });
}

bool WindowLayout::same_values(rows::Row a, rows::Row b) const {
  for (size_t column = passed; column < passed + functions; ++column) {
    if (!shape->same(column, a[column], b[column], rows::Sameness::kImage)) return false;
  }
  return true;
}

bool WindowLayout::same_arguments(rows::Row a, rows::Row b) const {
  return std::ranges::all_of(
      arguments_, [&](size_t column) { return shape->same(column, a[column], b[column], rows::Sameness::kImage); });
}

int WindowLayout::compare(rows::Row a, rows::Row b, size_t keys) const {
  for (size_t key = 0; key < keys; ++key) {
    if (const int sign = compare(key, a, b); sign != 0) return sign;
  }
  return 0;
}

}  // namespace ivm::operators
