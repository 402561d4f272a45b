// The rules of PostgreSQL's scanner for strings, quoted identifiers and comments.
#include "client/lexer.hpp"

#include <algorithm>

namespace ivm::client {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool matches_lower(char c, char lower_case) { return lower(c) == lower_case; }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || !is_ascii(c); }
bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_space(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || is_newline(c); }

}  // namespace

bool Token::is_keyword(std::string_view keyword) const {
  return kind == Kind::Word && std::equal(text.begin(), text.end(), keyword.begin(), keyword.end(), matches_lower);
}

bool mentions(std::string_view text, std::string_view keyword) {
  return std::search(text.begin(), text.end(), keyword.begin(), keyword.end(), matches_lower) != text.end();
}

Token Lexer::next() {
  skip_blanks();
  const std::size_t start = position_;
  const Token::Kind kind = scan();
  return {kind, start, sql_.substr(start, position_ - start)};
}

char Lexer::peek(std::size_t ahead) const { return position_ + ahead < sql_.size() ? sql_[position_ + ahead] : '\0'; }

// Moves over `text`, which is in lower case, if it comes next in any case.
bool Lexer::accept(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!matches_lower(peek(i), text[i])) return false;
  }
  position_ += text.size();
  return true;
}

// Moves over one character.
void Lexer::advance() {
  std::size_t length = 1;
  if (!is_ascii(peek()) && dialect_->character_length) {
    length = std::max(length, dialect_->character_length(&sql_[position_]));
  }
  position_ = std::min(position_ + length, sql_.size());
}

Token::Kind Lexer::scan() {
  if (at_end()) return Token::Kind::End;
  if (accept("\"") || accept("u&\"")) {
    skip_quoted('"', Backslash::kLiteral);
    return Token::Kind::QuotedIdentifier;
  }
  if (accept("'")) {
    skip_string(dialect_->standard_strings ? Backslash::kLiteral : Backslash::kEscapes);
    return Token::Kind::String;
  }
  if (accept("e'")) {
    skip_string(Backslash::kEscapes);
    return Token::Kind::String;
  }
  if (accept("u&'") || accept("b'") || accept("x'")) {
    skip_string(Backslash::kLiteral);
    return Token::Kind::String;
  }
  if (accept_dollar_quoted()) return Token::Kind::String;
  if (is_letter(peek())) {
    while (is_letter(peek()) || is_digit(peek()) || peek() == '$') advance();
    return Token::Kind::Word;
  }
  advance();
  return Token::Kind::Symbol;
}

void Lexer::skip_blanks() {
  while (true) {
    if (is_space(peek())) {
      advance();
    } else if (accept("--")) {
      skip_line_comment();
    } else if (accept("/*")) {
      skip_block_comment();
    } else {
      return;
    }
  }
}

void Lexer::skip_line_comment() {
  while (!at_end() && !is_newline(peek())) advance();
}

void Lexer::skip_block_comment() {
  for (std::size_t depth = 1; depth > 0 && !at_end();) {
    if (accept("/*")) {
      ++depth;
    } else if (accept("*/")) {
      --depth;
    } else {
      advance();
    }
  }
}

// Moves from after an opening quote to after the closing one. A doubled quote stands for itself.
void Lexer::skip_quoted(char quote, Backslash backslash) {
  while (!at_end()) {
    const char c = peek();
    advance();
    if (c == quote && peek() != quote) return;
    if (c == quote || (c == '\\' && backslash == Backslash::kEscapes)) advance();
  }
}

void Lexer::skip_string(Backslash backslash) {
  do {
    skip_quoted('\'', backslash);
  } while (accept_string_continuation());
}

// SQL joins two strings that are separated only by white space with a newline in it. The second one follows the escape
// rules of the first.
bool Lexer::accept_string_continuation() {
  const std::size_t start = position_;
  bool saw_newline = false;
  while (true) {
    if (accept("--")) skip_line_comment();
    if (!is_space(peek())) break;
    saw_newline = saw_newline || is_newline(peek());
    advance();
  }
  if (saw_newline && accept("'")) return true;
  position_ = start;
  return false;
}

bool Lexer::accept_dollar_quoted() {
  const std::size_t start = position_;
  if (is_digit(peek(1)) || !accept("$")) return false;
  while (is_letter(peek()) || is_digit(peek())) advance();
  if (!accept("$")) {
    position_ = start;
    return false;
  }
  // No encoding has the byte of '$' inside another character, so a search by bytes is exact.
  const std::string_view delimiter = sql_.substr(start, position_ - start);
  const std::size_t closing = sql_.find(delimiter, position_);
  position_ = closing == std::string_view::npos ? sql_.size() : closing + delimiter.size();
  return true;
}

}  // namespace ivm::client
