#include "ddl/definition_text.hpp"

#include "catalog/registry.hpp"
#include "pg/callback.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

void with_positions_in(const std::string& sql, pg::Callback<void()> work) {
  try {
    work();
  } catch (const pg::Error& error) {
    pg::locate_in(sql, *error.data);
    throw;
  }
}

// Null unless the text has exactly one statement.
Node* parse_only_statement(const std::string& sql) {
  const List* statements = NIL;
  with_positions_in(sql, [&] { statements = pg::call(raw_parser, sql.c_str(), RAW_PARSE_DEFAULT); });
  return list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : nullptr;
}

// Analysing a whole CREATE makes the server check that a materialized view may have the query.
Query* query_of_creation(CreateTableAsStmt* create, const std::string& sql) {
  with_positions_in(sql, [&] {
    pg::call([&] {
      RawStmt* raw = makeNode(RawStmt);
      raw->stmt = pg::node(create);
      parse_analyze_fixedparams(raw, sql.c_str(), nullptr, 0, nullptr);
    });
  });
  auto* query = castNode(Query, create->query);
  const std::vector<TargetEntry*> results = pg::results_of(query);
  const std::vector<Node*> names = pg::items<Node>(create->into->colNames);
  if (names.size() > results.size()) pg::raise(ERRCODE_SYNTAX_ERROR, "too many column names were specified");
  for (size_t i = 0; i < names.size(); ++i) results[i]->resname = strVal(names[i]);
  return query;
}

}  // namespace

std::optional<Mode> mode_named(const std::string& text) {
  List* words = NIL;
  if (pg::call(SplitIdentifierString, pg::call(pstrdup, text.c_str()), ',', &words) && list_length(words) == 1) {
    const std::string_view word = static_cast<const char*>(linitial(words));
    if (word == "immediate" || word == catalog::kViewMethod) return Mode::kImmediate;
    if (word == "deferred" || word == catalog::kDeferredMethod) return Mode::kDeferred;
  }
  return std::nullopt;
}

CreateTableAsStmt* parse_creation(const std::string& sql) {
  Node* statement = parse_only_statement(sql);
  CreateTableAsStmt* create = IVM_AS(CreateTableAsStmt, statement);
  if (create != nullptr && create->objtype == OBJECT_MATVIEW && !create->if_not_exists &&
      create->into->accessMethod != nullptr && mode_named(create->into->accessMethod))
    return create;
  pg::raise(ERRCODE_SYNTAX_ERROR, "CREATE OR REPLACE INCREMENTAL VIEW must define one view, without IF NOT EXISTS",
            "Write CREATE OR REPLACE INCREMENTAL VIEW name AS SELECT ...");
}

Query* analyze_creation(const std::string& sql) { return query_of_creation(parse_creation(sql), sql); }

Query* analyze_select(const std::string& sql) {
  Node* select = parse_only_statement(sql);
  if (select == nullptr || !IsA(select, SelectStmt)) {
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "the query that is passed to ivm.replace must be one SELECT",
              "Pass what would follow AS in CREATE MATERIALIZED VIEW.");
  }
  CreateTableAsStmt* create = pg::call([&] {
    auto* own = makeNode(CreateTableAsStmt);
    own->query = select;
    own->objtype = OBJECT_MATVIEW;
    own->into = makeNode(IntoClause);
    own->into->rel = makeRangeVar(nullptr, pstrdup("replaced"), -1);
    return own;
  });
  return query_of_creation(create, sql);
}

}  // namespace ivm::ddl
