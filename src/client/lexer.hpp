// Splits SQL text into tokens, in just enough detail to tell keywords and punctuation from the contents of strings,
// quoted identifiers and comments. It draws those boundaries where the server's scanner does.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace ivm::client {

// The session settings that change how text is read.
struct Dialect {
  // standard_conforming_strings. When off, a backslash escapes the next character in an ordinary string too.
  bool standard_strings = true;
  // The length in bytes of the non-ASCII character at a position. Needed only for client encodings such as SJIS and
  // BIG5, where a character's later bytes can look like ASCII.
  std::function<std::size_t(const char*)> character_length;
};

struct Token {
  enum class Kind { Word, QuotedIdentifier, String, Symbol, End };

  Kind kind = Kind::End;
  std::size_t offset = 0;
  std::string_view text;

  std::size_t end() const { return offset + text.size(); }
  bool is_identifier() const { return kind == Kind::Word || kind == Kind::QuotedIdentifier; }
  bool is_symbol(char symbol) const { return kind == Kind::Symbol && text.front() == symbol; }
  // `keyword` is in lower case.
  bool is_keyword(std::string_view keyword) const;
};

// Whether `keyword`, which is in lower case, occurs anywhere in `text` in any case. Independent of the locale.
bool mentions(std::string_view text, std::string_view keyword);

class Lexer {
 public:
  Lexer(std::string_view sql, const Dialect& dialect) : sql_(sql), dialect_(&dialect) {}

  // The next token. An unterminated string, identifier or comment extends to the end of the text.
  Token next();

 private:
  // What a backslash means between quotes.
  enum class Backslash { kLiteral, kEscapes };

  bool at_end() const { return position_ >= sql_.size(); }
  char peek(std::size_t ahead = 0) const;
  bool accept(std::string_view text);
  void advance();

  Token::Kind scan();
  void skip_blanks();
  void skip_line_comment();
  void skip_block_comment();
  void skip_quoted(char quote, Backslash backslash);
  void skip_string(Backslash backslash);
  bool accept_string_continuation();
  bool accept_dollar_quoted();

  std::string_view sql_;
  const Dialect* dialect_;
  std::size_t position_ = 0;
};

}  // namespace ivm::client
