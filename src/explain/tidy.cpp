#include "explain/tidy.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "algebra/carried.hpp"

namespace ivm::explain {
namespace {

// SQL's operator precedence, loosest first. It is coarser where parentheses help the reader, as in `(a < b) IS NULL`.
enum Precedence {
  kNoOperator,
  kList,
  kOr,
  kAnd,
  kNot,
  kComparison,
  kOther,
  kSum,
  kProduct,
  kPower,
  kPostfix,
  kCast,
  kAtom
};

struct Token {
  std::string text;
  bool spaced = false;        // a space comes before it
  bool parentheses = false;   // it is a whole group in parentheses, and `text` is what they enclose
  Precedence inside = kAtom;  // the loosest operator at the top of that group
  size_t comma = 0;           // where the last comma at the top of that group is in `text`

  std::string written() const { return parentheses ? "(" + text + ")" : text; }
  bool is(std::string_view word) const { return !parentheses && text == word; }
};
using Tokens = std::vector<Token>;

bool in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '.' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool in_operator(char c) { return std::string_view("+-*/<>=~!@#%^&|`?").find(c) != std::string_view::npos; }

// Where the token that starts at `at` ends. A qualified name is one token.
size_t end_of_token(const std::string& sql, size_t at) {
  if (sql.compare(at, 2, "::") == 0) return at + 2;
  size_t end = at;
  while (end < sql.size() && in_operator(sql[end])) ++end;
  if (end > at) return end;
  while (end < sql.size() && (in_word(sql[end]) || sql[end] == '\'' || sql[end] == '"'))
    end = in_word(sql[end]) ? end + 1 : std::min(sql.find(sql[end], end + 1), sql.size() - 1) + 1;
  return std::max(end, at + 1);
}

Precedence precedence_of(const Token& token) {
  static const std::map<std::string, Precedence> known{{",", kList},
                                                       {"OR", kOr},
                                                       {"AND", kAnd},
                                                       {"NOT", kNot},
                                                       {"IS", kComparison},
                                                       {"=", kComparison},
                                                       {"<>", kComparison},
                                                       {"<", kComparison},
                                                       {">", kComparison},
                                                       {"<=", kComparison},
                                                       {">=", kComparison},
                                                       {"IN", kComparison},
                                                       {"LIKE", kComparison},
                                                       {"ILIKE", kComparison},
                                                       {"NOT LIKE", kComparison},
                                                       {"NOT ILIKE", kComparison},
                                                       {"+", kSum},
                                                       {"-", kSum},
                                                       {"*", kProduct},
                                                       {"/", kProduct},
                                                       {"%", kProduct},
                                                       {"^", kPower},
                                                       {"AT", kPostfix},
                                                       {"ZONE", kPostfix},
                                                       {"COLLATE", kPostfix},
                                                       {"::", kCast}};
  if (token.parentheses) return kNoOperator;
  if (const auto found = known.find(token.text); found != known.end()) return found->second;
  return in_operator(token.text.back()) ? kOther : kNoOperator;
}

Precedence loosest(const Tokens& tokens) {
  Precedence result = kAtom;
  int cases = 0;
  for (const Token& token : tokens) {
    cases += token.is("CASE") ? 1 : token.is("END") ? -1 : 0;
    if (cases == 0 && precedence_of(token) != kNoOperator) result = std::min(result, precedence_of(token));
  }
  return result;
}

// Whether the parentheses at `at` belong to the syntax, as those of a call or of `ANY (...)` do.
bool are_syntax(const Tokens& tokens, size_t at) {
  static const std::set<std::string> keywords{"ALL", "ANY", "EXISTS", "FILTER", "GROUP", "IN", "OVER", "VALUES"};
  if (at + 1 < tokens.size() && !tokens[at + 1].parentheses &&
      (tokens[at + 1].text[0] == '.' || tokens[at + 1].is("[")))
    return true;
  if (at == 0 || tokens[at - 1].parentheses) return false;
  const std::string& before = tokens[at - 1].text;
  return keywords.contains(before) || (!tokens[at].spaced && (in_word(before.back()) || before.back() == '"'));
}

bool are_needed(const Tokens& tokens, size_t at) {
  const Precedence inside = tokens[at].inside;
  if (inside == kList || are_syntax(tokens, at)) return true;
  Precedence left = at > 0 ? precedence_of(tokens[at - 1]) : kNoOperator;
  const Precedence right = at + 1 < tokens.size() ? precedence_of(tokens[at + 1]) : kNoOperator;
  if (left == kNot || (at > 1 && tokens[at - 1].is("FROM") && tokens[at - 2].is("DISTINCT"))) left = kComparison;
  const bool associative = inside == kAnd || inside == kOr;
  const bool leans_left = associative || inside == kSum || inside == kProduct || inside == kCast;
  return inside < left || inside < right || (inside == left && !associative) || (inside == right && !leans_left);
}

// Whether the arguments are `EXISTS(sale), false`, with which COALESCE makes an outer join answer EXISTS.
bool is_padded_exists(const Token& arguments) {
  return arguments.text.starts_with("EXISTS(") && arguments.text.find(')') + 1 == arguments.comma &&
         arguments.text.substr(arguments.comma) == ", false";
}

class Tidier {
 public:
  explicit Tidier(const std::set<std::string>& strings) : strings_(strings) {}

  // It keeps its own stack, because an expression may be nested deeper than the machine's stack allows.
  std::string run(const std::string& sql) {
    std::vector<Tokens> levels(1);
    const auto close_level = [&] {
      Token group = finish(std::move(levels.back()));
      levels.pop_back();
      group.spaced = levels.back().back().spaced;
      levels.back().back() = std::move(group);
    };
    bool spaced = false;
    for (size_t at = 0, end = 0; at < sql.size(); at = end) {
      end = end_of_token(sql, at);
      if (sql[at] == ' ' || sql[at] == '\n') {
        spaced = true;
        continue;
      }
      if (sql[at] == ')' && levels.size() > 1) {
        close_level();
      } else {
        levels.back().push_back({plain(sql.substr(at, end - at)), spaced});
        if (sql[at] == '(') levels.emplace_back();
      }
      spaced = false;
    }
    while (levels.size() > 1) close_level();
    return finish(std::move(levels[0])).text;
  }

 private:
  static std::string plain(std::string word) {
    static const std::map<std::string, std::string> spellings{{"~~", "LIKE"},       {"!~~", "NOT LIKE"},
                                                              {"~~*", "ILIKE"},     {"!~~*", "NOT ILIKE"},
                                                              {"ivm.image", "ROW"}, {"ivm.first", "subquery"}};
    constexpr std::string_view kCatalog = "pg_catalog.";
    if (word.starts_with(kCatalog) && word.size() > kCatalog.size()) word.erase(0, kCatalog.size());
    std::replace(word.begin(), word.end(), '\n', ' ');
    const auto found = spellings.find(word);
    return found != spellings.end() ? found->second : word;
  }

  // How many tokens from `at` on are a cast that tells nothing about `operand`.
  size_t needless_cast(const Token& operand, const Tokens& tokens, size_t at) const {
    static const std::set<std::string> texts{"text", "bpchar", "character varying"};
    static const std::set<std::string> numbers{"smallint", "integer", "bigint", "numeric", "double precision"};
    if (!tokens[at].is("::") || at + 1 == tokens.size() || operand.inside != kAtom || operand.text.empty()) return 0;
    size_t end = at + 2;
    std::string type = tokens[at + 1].text;
    for (; end < tokens.size() && tokens[end].spaced && std::islower(tokens[end].text[0] & 0x7f) != 0; ++end)
      type += " " + tokens[end].text;
    const bool plain_type = end == tokens.size() || tokens[end].spaced || tokens[end].is(",") || tokens[end].is("]") ||
                            tokens[end].is("::");
    const std::string& value = operand.text;
    const bool number = value.find_first_not_of("-0123456789.") == std::string::npos;
    const bool string = value[0] == '\'' || strings_.contains(value);
    const bool needless = value == "NULL" || (number && numbers.contains(type)) || (string && texts.contains(type));
    return plain_type && needless ? end - at : 0;
  }

  Tokens without_noise(Tokens tokens) const {
    Tokens result;
    for (size_t at = 0; at < tokens.size(); ++at) {
      const auto follows = [&](std::initializer_list<std::string_view> words) {
        return tokens.size() - at >= words.size() && std::equal(words.begin(), words.end(), &tokens[at],
                                                                [](auto word, const Token& t) { return t.is(word); });
      };
      const bool call = at + 1 < tokens.size() && tokens[at + 1].parentheses;
      if (follows({"::", "integer"}) && !result.empty() && result.back().text.starts_with("'-")) {
        // The server prints a negative number as a string.
        std::erase(result.back().text, '\'');
        ++at;
      } else if (const size_t cast = result.empty() ? 0 : needless_cast(result.back(), tokens, at); cast > 0) {
        at += cast - 1;
      } else if (call && tokens[at].is("OPERATOR")) {
        const std::string& name = tokens[++at].text;
        result.push_back({.text = plain(name.substr(name.rfind('.') + 1)), .spaced = true});
      } else if (call && tokens[at].is("ivm.single") && tokens[at + 1].comma > 0) {
        // Its first argument only checks that a scalar subquery has one row.
        result.push_back({tokens[at + 1].text.substr(tokens[at + 1].comma + 2), tokens[at].spaced});
        ++at;
      } else if (call && tokens[at].is("COALESCE") && is_padded_exists(tokens[at + 1])) {
        result.push_back({tokens[at + 1].text.substr(0, tokens[at + 1].comma), tokens[at].spaced});
        ++at;
      } else if (follows({"NOT", "DISTINCT", "FROM", "NULL"})) {
        at += 2;
      } else if (follows({"ELSE", "NULL", "::"}) && needless_cast(tokens[at + 1], tokens, at + 2) > 0) {
        at += 1 + needless_cast(tokens[at + 1], tokens, at + 2);
      } else {
        result.push_back(std::move(tokens[at]));
      }
    }
    return result;
  }

  // Makes one group of the tokens between two parentheses.
  Token finish(Tokens raw) const {
    // A subquery that reads no table is written in generated names throughout.
    if (!raw.empty() && (raw[0].is("SELECT") || raw[0].is("WITH")))
      return {.text = "SELECT ...", .parentheses = true, .inside = kList};
    const Tokens tokens = without_noise(std::move(raw));
    Token group{.text = "", .parentheses = true, .inside = loosest(tokens)};
    for (size_t at = 0; at < tokens.size(); ++at) {
      const bool unwrap = tokens[at].parentheses && !are_needed(tokens, at);
      if (unwrap) group.inside = std::min(group.inside, tokens.size() == 1 ? tokens[at].inside : kAtom);
      if (at > 0 && tokens[at].spaced) group.text += ' ';
      if (tokens[at].is(",")) group.comma = group.text.size();
      group.text += unwrap ? tokens[at].text : tokens[at].written();
    }
    return group;
  }

  const std::set<std::string>& strings_;
};

}  // namespace

std::string tidy(const std::string& sql, const std::set<std::string>& strings) {
  return Tidier(strings).run(algebra::readable(sql));
}

}  // namespace ivm::explain
