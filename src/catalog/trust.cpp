// A label names a function as in `public.digits(text, int4[], public."Mood")`. That text is compared, and never given
// to the server's parser, so it means the same for every role, search path and version of PostgreSQL.
#include "catalog/trust.hpp"

#include "catalog/pinned.hpp"
#include "catalog/registry.hpp"
#include "catalog/twins.hpp"
#include "frontend/context.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"

namespace ivm::catalog {
namespace {

// Unlike quote_identifier(), this does not depend on the server's keywords or on a setting.
std::string signature_part(std::string_view name) {
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos)
    return std::string(name);
  std::string result = "\"";
  for (const char character : name) result.append(character == '"' ? 2 : 1, character);
  return result + "\"";
}

std::string name_in_signature(Oid schema, const NameData& name) {
  const char* prefix = schema != PG_CATALOG_NAMESPACE ? pg::call(get_namespace_name, schema) : nullptr;
  return (prefix != nullptr ? signature_part(prefix) + "." : "") + signature_part(NameStr(name));
}

// The server makes up the name of an array type, and may choose another in a restore.
std::string type_in_signature(Oid type) {
  HeapTuple tuple = pg::call([&] { return SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type)); });
  if (tuple == nullptr) return "";
  const auto& row = pg::form<FormData_pg_type>(tuple);
  if (row.typelem != InvalidOid && pg::call(get_array_type, row.typelem) == type)
    return type_in_signature(row.typelem) + "[]";
  return name_in_signature(row.typnamespace, row.typname);
}

std::set<std::string> signatures_of(const std::set<Oid>& functions) {
  std::set<std::string> signatures;
  for (const Oid function : functions) {
    HeapTuple tuple = pg::call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
    if (tuple == nullptr) continue;
    const auto& row = pg::form<FormData_pg_proc>(tuple);
    std::string arguments;
    for (const Oid type : std::span(row.proargtypes.values, row.pronargs))
      arguments += (arguments.empty() ? "" : ", ") + type_in_signature(type);
    signatures.insert(name_in_signature(row.pronamespace, row.proname) + "(" + arguments + ")");
  }
  return signatures;
}

// The function's own name, without its schema and its quotes.
std::string function_name_in(std::string_view signature) {
  std::string name;
  bool in_quotes = false;
  for (size_t i = 0; i < signature.size() && (in_quotes || signature[i] != '('); ++i) {
    if (signature[i] == '"') {
      in_quotes = !in_quotes;
      if (in_quotes && i > 0 && signature[i - 1] == '"') name += '"';
    } else if (signature[i] == '.' && !in_quotes) {
      name.clear();
    } else {
      name += signature[i];
    }
  }
  return name;
}

Oid function_with_signature(const std::string& signature) {
  const std::string name = function_name_in(signature);
  if (name.size() >= NAMEDATALEN) return InvalidOid;
  const List* overloads = pg::call([&] {
    List* found = NIL;
    CatCList* named = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name.c_str()));
    for (int i = 0; i < named->n_members; ++i)
      found = lappend_oid(found, pg::form<FormData_pg_proc>(&named->members[i]->tuple).oid);
    ReleaseSysCacheList(named);
    return found;
  });
  for (const Oid function : pg::oids(overloads)) {
    if (signatures_of({function}).contains(signature)) return function;
  }
  return InvalidOid;
}

// The list has the syntax of that in DROP FUNCTION, so the server's grammar parses it. The statement is never run.
std::set<Oid> look_up_listed(const std::string& list) {
  const std::string sql = "DROP FUNCTION " + list;
  const List* statements = pg::call(raw_parser, sql.c_str(), RAW_PARSE_DEFAULT);
  const DropStmt* drop = IVM_AS(DropStmt, linitial_node(RawStmt, statements)->stmt);
  if (list_length(statements) != 1 || drop == nullptr || drop->missing_ok || drop->behavior != DROP_RESTRICT)
    pg::raise(ERRCODE_SYNTAX_ERROR, "it is not a list of functions");
  std::set<Oid> functions;
  for (ObjectWithArgs* entry : pg::items<ObjectWithArgs>(drop->objects)) {
    // A restore turns check_function_bodies off. It must not fail over a list that is set for the whole database or
    // role, and whose functions are not on its search path.
    const Oid function = pg::call(LookupFuncWithArgs, OBJECT_FUNCTION, entry, /*missing_ok=*/!check_function_bodies);
    if (!frontend::built_in(function)) functions.insert(function);
  }
  return functions;
}

}  // namespace

std::set<std::string> functions_to_trust() {
  std::string list = pg::config().trusted_functions;
  list.erase(list.find_last_not_of(", \t\r\n") + 1);
  if (list.empty()) return {};
  try {
    return signatures_of(look_up_listed(list));
  } catch (const pg::Error& error) {
    const int code = error.data->sqlerrcode;
    if (ERRCODE_TO_CATEGORY(code) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION && code != ERRCODE_UNDEFINED_SCHEMA)
      throw;
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE,
              std::string("invalid value for ivm.trusted_functions: ") + error.data->message,
              "List functions with their argument types, as in SET ivm.trusted_functions = 'digits(text), "
              "tax.rate(date, int)'.");
  }
}

std::set<Oid> trusted_functions(const Label& label) {
  std::set<Oid> functions;
  for (const std::string& signature : label.trusted) {
    if (const Oid function = function_with_signature(signature); !frontend::built_in(function))
      functions.insert(function);
  }
  return functions;
}

// A restore creates a view, unpopulated, before it sets the label. And a label has an old name if a function was
// renamed with the event triggers off. In both cases the view must still load.
frontend::Rules rules_of(const View& view) {
  frontend::Rules rules{.trusted = trusted_functions(view.label), .settings = readable_settings()};
  if (!rules.trusted.empty()) rules.trusted_caller = own_function("call_trusted");
  rules.disabled_rules = view.label.disabled_rules;
  // A new twin is loaded before it has moved to the schema ivm.
  if (is_twin_name(view.name)) rules.substitutes = twins_read_by(view.oid);
  rules.trust_may_be_missing =
      (view.oid != InvalidOid && !is_populated(view.oid)) || rules.trusted.size() < view.label.trusted.size();
  return rules;
}

TrustedByView trusted_before(const Node* statement) {
  TrustedByView result;
  if (!IsA(statement, RenameStmt) && !IsA(statement, AlterObjectSchemaStmt)) return result;
  for (const Oid view : all_views()) {
    if (const Label label = Label::read(view); !label.trusted.empty()) result[view] = trusted_functions(label);
  }
  return result;
}

void follow_renames(const TrustedByView& before) {
  for (const auto& [view, functions] : before) {
    if (std::ranges::includes(Label::read(view).trusted, signatures_of(functions))) continue;
    // A session that loads the view must see the label and the names from the same side of this command's commit.
    pg::call(LockRelationOid, view, AccessExclusiveLock);
    if (!is_incremental(view)) continue;
    Label label = Label::read(view);
    label.trusted = signatures_of(functions);
    label.write(view);
  }
}

}  // namespace ivm::catalog
