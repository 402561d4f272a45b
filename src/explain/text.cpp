#include "explain/text.hpp"

#include <algorithm>

namespace ivm::explain {
namespace {

constexpr size_t kLongestList = 200;  // bytes
constexpr size_t kMostItems = 8;

// How many of the items fit in a line. The first always does.
size_t fitting(const Strings& items) {
  size_t count = 0, length = 0;
  while (count < std::min(items.size(), kMostItems)) {
    length += items[count].size();
    if (count > 0 && length > kLongestList) break;
    ++count;
  }
  return count;
}

std::string joined(const Strings& items, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i) result += (i > 0 ? ", " : "") + items[i];
  return result;
}

}  // namespace

std::string abbreviate(const std::string& sql, size_t length) {
  if (sql.size() <= length) return sql;
  // In every server encoding, a cut before an ASCII byte splits no character.
  while (length > 0 && static_cast<unsigned char>(sql[length]) >= 0x80) --length;
  std::string open;  // what closes each open quote or bracket, innermost last
  for (size_t i = 0; i < length; ++i) {
    const char c = sql[i];
    if (!open.empty() && c == open.back()) {
      open.pop_back();
    } else if (!open.ends_with('\'') && !open.ends_with('"')) {
      if (c == '\'' || c == '"') open += c;
      if (c == '(') open += ')';
      if (c == '[') open += ']';
    }
  }
  return sql.substr(0, length) + "..." + std::string(open.rbegin(), open.rend());
}

void add_once(Strings& items, std::string item) {
  if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(std::move(item));
}

std::string listed(const Strings& items) {
  const size_t shown = fitting(items);
  const std::string head = joined(items, shown);
  return shown == items.size() ? head : head + ", ... (" + std::to_string(items.size() - shown) + " more)";
}

std::string enumerated(const Strings& items, const std::string& conjunction) {
  if (items.size() < 2 || fitting(items) < items.size()) return listed(items);
  return joined(items, items.size() - 1) + " " + conjunction + " " + items.back();
}

std::string as_key(const Strings& columns) { return columns.size() == 1 ? columns[0] : "(" + listed(columns) + ")"; }

}  // namespace ivm::explain
