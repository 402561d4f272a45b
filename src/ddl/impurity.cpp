#include "ddl/impurity.hpp"

#include "frontend/context.hpp"
#include "frontend/inline_body.hpp"
#include "pg/catalog.hpp"
#include "pg/settings.hpp"
#include "pg/subtransaction.hpp"

extern "C" {
#include "common/keywords.h"
#include "parser/scanner.h"
}

namespace ivm::ddl {
namespace {

// parser/scanner.h promises these codes. The keywords come after the last token that it lists.
constexpr int kIdentifierToken = 258, kLastTokenBeforeKeywords = 274;

// The names, keywords and punctuation of the function's source. Any other token, such as a literal, is empty.
std::vector<std::string> tokens_of(Oid function) {
  const pg::WithSettings quiet(pg::Settings{{"escape_string_warning", "off"}});
  const char* source = pg::function_text(frontend::function_row(function), Anum_pg_proc_prosrc);
  core_yy_extra_type state;
  const core_yyscan_t scanner = pg::call(scanner_init, source, &state, &ScanKeywords, ScanKeywordTokens);
  std::vector<std::string> tokens;
  core_YYSTYPE value;
  int location = 0;
  while (const int token = pg::call(core_yylex, &value, &location, scanner)) {
    if (token < kIdentifierToken) {
      tokens.emplace_back(1, static_cast<char>(token));
    } else {
      tokens.emplace_back(token == kIdentifierToken          ? value.str
                          : token > kLastTokenBeforeKeywords ? value.keyword
                                                             : "");
    }
  }
  pg::call(scanner_finish, scanner);
  return tokens;
}

// "the clock", a relation, or nothing.
std::string plainly_read_by(Oid function) {
  const std::vector<std::string> tokens = tokens_of(function);
  const auto is = [&](size_t i, std::initializer_list<std::string_view> words) {
    return i < tokens.size() && std::ranges::count(words, tokens[i]) > 0;
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (is(i, {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}) ||
        (is(i, {"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp"}) && is(i + 1, {"("})))
      return "the clock";
    if (!is(i, {"from", "join"}) || i + 1 == tokens.size() || is(i - 1, {"distinct"}) || is(i - 3, {"extract"}))
      continue;
    const Oid relation = is(i + 2, {"."}) && i + 3 < tokens.size()
                             ? pg::call(get_relname_relid, tokens[i + 3].c_str(),
                                        pg::call(get_namespace_oid, tokens[i + 1].c_str(), true))
                             : pg::call(RelnameGetRelid, tokens[i + 1].c_str());
    if (relation != InvalidOid) return pg::relation_label(relation);
  }
  return "";
}

}  // namespace

void warn_of_impure_functions(const catalog::View& view) {
  for (const Oid function : view.uses.functions) {
    if (!frontend::has_readable_body(function) || view.uses.inlined.contains({ProcedureRelationId, function}) ||
        pg::call(getExtensionOfObject, Oid{ProcedureRelationId}, function) != InvalidOid)
      continue;
    std::string read;
    // A function that was created without check_function_bodies may not even divide into tokens.
    ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, [&] { read = plainly_read_by(function); });
    if (error != nullptr && error->sqlerrcode != ERRCODE_SYNTAX_ERROR) throw pg::Error{error};
    if (read.empty()) continue;
    pg::notify(WARNING,
               "incremental view " + pg::relation_label(view.oid) + " will have stale rows if the function " +
                   pg::call(get_func_name, function) + "() reads " + read + ", as its source suggests",
               "The function is IMMUTABLE or trusted, so the view does not follow what it reads. Pass that in as an "
               "argument, or reduce the function to one query (see docs/sql-functions.md).");
  }
}

}  // namespace ivm::ddl
