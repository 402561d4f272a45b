// Finds the start of each statement, and rewrites those that say INCREMENTAL VIEW.
#include "client/rewriter.hpp"

#include <utility>
#include <vector>

namespace ivm::client {
namespace {

class Rewriter {
 public:
  Rewriter(std::string_view sql, const Dialect& dialect) : sql_(sql), lexer_(sql, dialect), token_(lexer_.next()) {}

  std::string run() && {
    while (!at_end()) {
      const bool wrapped = rewrite_statement_head();
      skip_rest_of_statement();
      if (wrapped) replace(consumed_, consumed_, quote() + ")");
      advance();
    }
    output_.append(sql_.substr(copied_));
    return std::move(output_);
  }

 private:
  // Returns whether the statement has become the argument of a call, which is still open.
  bool rewrite_statement_head() {
    const Token start = token_;
    const bool creates = accept("create");
    if (!creates && !accept("drop") && !accept("alter") && !accept("refresh")) return false;
    std::vector<Token> dropped;
    const auto drop = [&](std::string_view keyword) {
      if (token_.is_keyword(keyword)) dropped.push_back(token_);
      return accept(keyword);
    };
    const bool replaces = creates && drop("or");
    if (replaces && !drop("replace")) return false;
    const bool deferred = drop("deferred");
    const Token incremental = token_;
    if (!accept("incremental") || !accept("view")) return false;
    if (replaces) replace(start.offset, start.offset, "CALL ivm.create_or_replace(" + quote());
    for (const Token& word : dropped) replace(word.offset, word.end(), "");
    replace(incremental.offset, incremental.end(), "MATERIALIZED");
    if (creates) add_access_method(deferred);
    return replaces;
  }

  // A dollar quote that the text does not contain, and cannot complete with its last character.
  std::string quote() const {
    std::string tag = "$ivm";
    while (sql_.find(tag) != std::string_view::npos) tag += '_';
    return tag + '$';
  }

  void add_access_method(bool deferred) {
    // IF is not reserved: without NOT it is the view's name.
    if (token_.is_keyword("if") && Lexer(lexer_).next().is_keyword("not")) {
      advance();
      advance();
      accept("exists");
    }
    skip_qualified_name();
    if (token_.is_symbol('(')) skip_parenthesized();
    // USING is added even to a malformed statement, so that it can never create a plain materialized view.
    replace(consumed_, consumed_, deferred ? " USING incremental_deferred" : " USING incremental");
    if (token_.offset == consumed_ && token_.is_identifier()) output_ += ' ';
  }

  void skip_qualified_name() {
    while (token_.is_identifier()) {
      advance();
      if (accept("uescape") && token_.kind == Token::Kind::String) advance();
      if (!token_.is_symbol('.')) return;
      advance();
    }
  }

  void skip_parenthesized() {
    std::size_t depth = 0;
    do {
      if (token_.is_symbol('(')) ++depth;
      if (token_.is_symbol(')')) --depth;
      advance();
    } while (depth > 0 && !at_end());
  }

  // A semicolon in parentheses, as between a rule's actions, does not end the statement.
  void skip_rest_of_statement() {
    while (!at_end() && !token_.is_symbol(';')) {
      if (token_.is_symbol('(')) {
        skip_parenthesized();
      } else {
        advance();
      }
    }
  }

  bool at_end() const { return token_.kind == Token::Kind::End; }

  void advance() {
    consumed_ = token_.end();
    token_ = lexer_.next();
  }

  bool accept(std::string_view keyword) {
    if (!token_.is_keyword(keyword)) return false;
    advance();
    return true;
  }

  void replace(std::size_t begin, std::size_t end, std::string_view text) {
    output_.append(sql_.substr(copied_, begin - copied_)).append(text);
    copied_ = end;
  }

  std::string_view sql_;
  Lexer lexer_;
  Token token_;               // The first token not yet consumed.
  std::size_t consumed_ = 0;  // Where the last consumed token ends.
  std::size_t copied_ = 0;    // How much of sql_ is accounted for in output_.
  std::string output_;
};

}  // namespace

std::string rewrite(std::string_view sql, bool standard_strings) { return rewrite(sql, Dialect{standard_strings, {}}); }

std::string rewrite(std::string_view sql, const Dialect& dialect) { return Rewriter(sql, dialect).run(); }

bool may_need_rewrite(std::string_view sql) { return mentions(sql, "incremental"); }

}  // namespace ivm::client
