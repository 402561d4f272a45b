// Writes and reads the SQL comments that mark carried expressions.
#include "algebra/carried.hpp"

#include <algorithm>

namespace ivm::algebra {
namespace {

constexpr char kExpression = '[', kArgument = '$', kEnd = ']';

Expr marked(char kind, size_t number, const Expr& text) {
  return std::string("/*") + kind + std::to_string(number) + "*/" + text + (std::string("/*") + kEnd + "*/");
}

// Splits SQL into plain text and marks. A string or a quoted identifier is always plain text. Generated SQL has no
// backslash escapes, so the next quote character always ends the quoted part.
template <class Text, class Mark>
void split(std::string_view sql, Text on_text, Mark on_mark) {
  size_t start = 0;
  for (size_t i = 0; i < sql.size(); ++i) {
    if (sql[i] == '\'' || sql[i] == '"') {
      i = std::min(sql.find(sql[i], i + 1), sql.size());
    } else if (sql.substr(i).starts_with("/*")) {
      const size_t end = sql.find("*/", i + 3);
      if (end == std::string_view::npos) throw std::logic_error("a mark in generated SQL has no end");
      on_text(sql.substr(start, i - start));
      on_mark(sql[i + 2], sql.substr(i + 3, end - i - 3));
      i = end + 1;
      start = i + 1;
    }
  }
  on_text(sql.substr(start));
}

}  // namespace

Expr mark_carried(size_t number, const Expr& text) { return marked(kExpression, number, text); }

Expr mark_argument(size_t parameter, const Expr& value) { return marked(kArgument, parameter, value); }

std::string readable(std::string_view sql) {
  std::string result;
  split(
      sql, [&](std::string_view text) { result += text; }, [](char, std::string_view) {});
  return result;
}

std::string with_carried_calls(std::string_view sql) {
  std::string result;
  std::string open;  // the kinds of the marks around the current position
  const auto on_text = [&](std::string_view text) {
    if (!open.ends_with(kExpression)) result += text;
  };
  split(sql, on_text, [&](char kind, std::string_view number) {
    if (kind == kExpression) result.append(" \"").append(kCarriedCall).append("\"(").append(number);
    if (kind == kArgument) result.append(", ").append(number).append(", ");
    if (kind != kEnd) return open.push_back(kind);
    if (open.empty()) throw std::logic_error("a mark in generated SQL has no start");
    if (open.back() == kExpression) result += ')';
    open.pop_back();
  });
  return result;
}

}  // namespace ivm::algebra
