#include "frontend/inline_body.hpp"

#include "frontend/context.hpp"
#include "frontend/inline_plpgsql.hpp"
#include "frontend/limits.hpp"
#include "frontend/normalize.hpp"
#include "frontend/purity.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "catalog/pg_ts_dict.h"
#include "commands/proclang.h"
#include "executor/functions.h"
}

namespace ivm::frontend {
namespace {

pg::Settings set_clauses(HeapTuple row) {
  Datum* items = nullptr;
  int count = 0;
  pg::call([&] {
    bool null = false;
    const Datum list = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &null);
    if (!null) deconstruct_array(DatumGetArrayTypeP(list), TEXTOID, -1, false, TYPALIGN_INT, &items, nullptr, &count);
  });
  pg::Settings clauses;
  for (const Datum item : std::span(items, count)) {
    const std::string clause = pg::call([&] { return TextDatumGetCString(item); });
    const size_t equals = clause.find('=');
    clauses[clause.substr(0, equals)] = clause.substr(equals + 1);
  }
  return clauses;
}

// Whether the setting affects only how a query runs. A table whose row security applies is refused in any case.
bool leaves_results_alone(const std::string& name) {
  if (name == "row_security" || name == "client_min_messages" || name.ends_with("_timeout") ||
      name.starts_with("max_parallel_workers"))
    return true;
  const config_generic* setting = pg::call(pg::find_setting, name.c_str());
  const auto groups = {QUERY_TUNING_METHOD, QUERY_TUNING_COST, QUERY_TUNING_GEQO, QUERY_TUNING_OTHER,
                       RESOURCES_MEM,       LOGGING_WHEN,      LOGGING_WHAT};
  return setting != nullptr && std::count(groups.begin(), groups.end(), setting->group) > 0;
}

// Why the body would have other rights or another result as a part of the calling query. Empty if it would not.
std::string obstacle_in_clauses(HeapTuple tuple, const pg::Settings& settings) {
  const auto& row = pg::form<FormData_pg_proc>(tuple);
  if (row.prorettype == VOIDOID) return "it returns void";
  if (row.prosecdef && row.proowner != GetUserId())
    return "it is SECURITY DEFINER, and has another owner than the view";
  for (const auto& [name, value] : set_clauses(tuple)) {
    if (name == "search_path" || leaves_results_alone(name)) continue;
    const auto pinned = settings.find(name);
    if (pinned == settings.end() || pg_strcasecmp(pinned->second.c_str(), value.c_str()) != 0)
      return "it sets " + name + " to a value that the view does not pin";
  }
  return "";
}

// The body's statement, analysed. Sets the obstacle instead if the body is anything but one SELECT.
void analyse_body(Body& body, HeapTuple row, FuncExpr* call) {
  const char* stored = pg::function_text(row, Anum_pg_proc_prosqlbody);
  const char* source = pg::function_text(row, Anum_pg_proc_prosrc);
  const List* statements = pg::call([&] {
    if (stored == nullptr) return raw_parser(source, RAW_PARSE_DEFAULT);
    Node* tree = pg::node(stringToNode(stored));
    return IsA(tree, List) ? linitial_node(List, castNode(List, tree)) : lappend(NIL, tree);
  });
  if (list_length(statements) != 1) {
    body.obstacle = "its body is not a single statement";
    return;
  }
  Query* query = stored != nullptr ? linitial_node(Query, statements) : pg::call([&]() -> Query* {
    RawStmt* raw = linitial_node(RawStmt, statements);
    if (!IsA(raw->stmt, SelectStmt)) return nullptr;
    return parse_analyze_withcb(
        raw, source,
        [](ParseState* state, void* info) { sql_fn_parser_setup(state, static_cast<SQLFunctionParseInfoPtr>(info)); },
        prepare_sql_fn_parse_info(row, pg::node(call), call->inputcollid), nullptr);
  });
  if (query == nullptr || query->commandType != CMD_SELECT || query->hasModifyingCTE) {
    body.obstacle = "its body does more than SELECT";
    return;
  }
  if (stored != nullptr) pg::call(AcquireRewriteLocks, query, /*forExecute=*/true, /*forUpdatePushedDown=*/false);
  body.query = query;
}

void read_sql_body(Body& body, HeapTuple row, FuncExpr* call, TupleDesc fields) {
  analyse_body(body, row, call);
  if (body.query == nullptr) return;
  coerce_result(body, call->funcresulttype, fields);
  if (pg::call(ExecCleanTargetListLength, body.query->targetList) > 0) return;
  body.query = nullptr;
  body.obstacle = "its body selects no column";
}

// Whether the constant is a date or a time, and its literal in `source` has a word that stands for the present.
bool is_clock_literal(const Const& constant, std::string_view source) {
  if (constant.location < 0 || constant.constisnull || static_cast<size_t>(constant.location) >= source.size())
    return false;
  const std::set<Oid> types = pg::types_within(constant.consttype);
  if (std::ranges::none_of(std::array<Oid, 5>{DATEOID, TIMEOID, TIMETZOID, TIMESTAMPOID, TIMESTAMPTZOID},
                           [&](Oid type) { return types.contains(type); }))
    return false;
  source.remove_prefix(constant.location);
  const char quote = source[0] == '$' ? '$' : '\'';
  size_t start = source.find(quote);
  if (quote == '$') start = source.find(quote, 1);
  if (start == std::string_view::npos) return false;
  std::string literal(source.substr(start + 1, source.find(quote, start + 1) - start - 1));
  for (char& letter : literal) letter = static_cast<char>(pg_ascii_tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(std::array{"now", "today", "tomorrow", "yesterday"},
                             [&](const char* word) { return literal.find(word) != std::string::npos; });
}

// Collects what a body names, other than built-in objects.
class ObjectFinder {
 public:
  ObjectFinder(Body& body, std::string_view source) : body_(body), source_(source) {}

  bool operator()(Node* node) {
    if (const Query* query = IVM_AS(Query, node)) add_level(*query);
    if (const Const* constant = IVM_AS(Const, node)) add_constant(*constant);
    if (const CollateExpr* clause = IVM_AS(CollateExpr, node)) add(CollationRelationId, clause->collOid);
    add(ProcedureRelationId, function_of(node));
    for (const Oid op : operators_of(node)) add(OperatorRelationId, op);
    if (const FieldSelect* field = IVM_AS(FieldSelect, node)) {
      const Oid composite = pg::call([&] { return get_typ_typrelid(getBaseType(exprType(pg::node(field->arg)))); });
      add(RelationRelationId, composite, field->fieldnum);
    }
    if (IsA(node, Const) || IsA(node, RelabelType) || IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) ||
        IsA(node, ArrayCoerceExpr) || IsA(node, ArrayExpr) || IsA(node, RowExpr))
      add(TypeRelationId, pg::call(exprType, node));
    return pg::any_child(node, std::ref(*this));
  }

 private:
  void add(Oid catalog, Oid object, int column = 0) {
    if (!built_in(object)) body_.objects.insert({catalog, object, column});
  }

  // This leaves out a primary key that GROUP BY relies on. pg_dump would put the view after all the data for its sake,
  // and so after the functions and tables that use the view's row type.
  void add_level(const Query& query) {
    for (RangeTblEntry* entry : pg::items<RangeTblEntry>(query.rtable)) {
      if (entry->rtekind != RTE_RELATION) continue;
      add(RelationRelationId, entry->relid);
      const Bitmapset* columns = pg::call(pg::selected_columns, &query, entry);
      for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
        add(RelationRelationId, entry->relid, std::max(member + FirstLowInvalidHeapAttributeNumber, 0));
    }
  }

  void add_constant(const Const& constant) {
    body_.freezes_clock |= is_clock_literal(constant, source_);
    if (constant.constisnull) return;
    if (constant.consttype == REGCLASSOID) add(RelationRelationId, DatumGetObjectId(constant.constvalue));
    if (constant.consttype == REGCONFIGOID) add(TSConfigRelationId, DatumGetObjectId(constant.constvalue));
    if (constant.consttype == REGDICTIONARYOID) add(TSDictionaryRelationId, DatumGetObjectId(constant.constvalue));
  }

  Body& body_;
  std::string_view source_;
};

// Whether the error says that the text of a body is wrong, unlike a cancel or a lock timeout.
bool is_fault_of_text(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION || category == ERRCODE_INVALID_SCHEMA_NAME ||
         category == ERRCODE_DATA_EXCEPTION;
}

}  // namespace

bool has_readable_body(Oid function) {
  if (built_in(function)) return false;
  const auto& row = pg::form<FormData_pg_proc>(function_row(function));
  return (row.prolang == SQLlanguageId || row.prolang == pg::call(get_language_oid, "plpgsql", /*missing_ok=*/true)) &&
         row.pronamespace != pg::call(get_namespace_oid, "ivm", /*missing_ok=*/true);
}

std::string with_temporary_last(const std::string& path) {
  List* names = NIL;
  pg::call([&] { return SplitIdentifierString(pstrdup(path.c_str()), ',', &names); });
  std::string result;
  for (const char* name : pg::items<char>(names)) {
    if (*name != '\0' && !std::string_view(name).starts_with("pg_temp")) result += pg::quote(name) + ", ";
  }
  return result + "pg_temp";
}

bool same_schemas(const std::string& one_path, const std::string& other_path) {
  const auto schemas = [](const std::string& path) {
    const pg::WithSettings settings(pg::Settings{{"search_path", with_temporary_last(path)}});
    // fetch_search_path() would create the temporary schema if no other schema of the path exists.
    std::vector<Oid> found(path.size() + 2);
    found.resize(pg::call(fetch_search_path_array, found.data(), static_cast<int>(found.size())));
    return found;
  };
  return one_path == other_path || schemas(one_path) == schemas(other_path);
}

bool follows_search_path(Oid function) {
  if (built_in(function)) return false;
  HeapTuple tuple = function_row(function);
  const auto& row = pg::form<FormData_pg_proc>(tuple);
  // An extension's functions have to work under any path.
  return !is_written_in_c(row) && !set_clauses(tuple).contains("search_path") &&
         pg::call(getExtensionOfObject, Oid{ProcedureRelationId}, function) == InvalidOid;
}

void coerce_result(Body& body, Oid type, TupleDesc fields) {
  pg::call([&] {
    List* queries = lappend(NIL, body.query);
#if PG_VERSION_NUM >= 180000
    body.gives_fields = check_sql_fn_retval(lappend(NIL, queries), type, fields, PROKIND_FUNCTION, true);
#elif PG_VERSION_NUM >= 170000
    body.gives_fields = check_sql_fn_retval(lappend(NIL, queries), type, fields, PROKIND_FUNCTION, true, nullptr);
#else
    body.gives_fields = check_sql_fn_retval(lappend(NIL, queries), type, fields, true, nullptr);
#endif
    body.query = linitial_node(Query, queries);
  });
}

Query* prepare_body_query(Body& body, Query* query, const char* source) {
  ObjectFinder(body, source)(pg::node(query));
  check_plain_views(query);
  return normalize(linitial_node(Query, pg::call(QueryRewrite, query)));
}

Body read_body(FuncExpr* call, TupleDesc fields, const pg::Settings& settings) {
  HeapTuple row = function_row(call->funcid);
  const std::string function = std::string("the function ") + NameStr(pg::form<FormData_pg_proc>(row).proname) + "()";
  Body body;
  body.obstacle = obstacle_in_clauses(row, settings);
  if (!body.obstacle.empty()) return body;

  pg::Settings own = settings;
  if (pg::Settings clauses = set_clauses(row); clauses.contains("search_path"))
    own["search_path"] = clauses["search_path"];
  body.search_path = own["search_path"];
  own["search_path"] = with_temporary_last(body.search_path);
  const bool in_sql = pg::form<FormData_pg_proc>(row).prolang == SQLlanguageId;
  try {
    const pg::WithSettings parsing(own);
    in_sql ? read_sql_body(body, row, call, fields) : read_plpgsql_body(body, call, fields);
  } catch (const pg::Error& error) {
    if (!is_fault_of_text(*error.data)) throw;
    throw algebra::Unsupported(function + ", whose body has an error: " + error.data->message,
                               "Correct the function with CREATE OR REPLACE FUNCTION, or provide what it names.");
  }
  if (body.query == nullptr) return body;
  if (in_sql) body.query = prepare_body_query(body, body.query, pg::function_text(row, Anum_pg_proc_prosrc));
  for (const Object& object : body.objects) {
    const ObjectAddress address{object.catalog, object.oid, 0};
    if (!pg::call([&] { return isAnyTempNamespace(get_object_namespace(&address)); })) continue;
    throw algebra::Unsupported(
        function + ", whose body names the temporary " + pg::call(getObjectDescription, &address, /*missing_ok=*/false),
        "Create that object without TEMPORARY.");
  }
  return body;
}

}  // namespace ivm::frontend
