#include "frontend/purity.hpp"

#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_ts_dict.h"
#include "commands/extension.h"
#include "parser/parse_type.h"
#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#endif
}

namespace ivm::frontend {
namespace {

bool one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

Oid extension_of(Oid function) { return pg::call(getExtensionOfObject, Oid{ProcedureRelationId}, function); }

// The value of an argument of type text, or null if it is not a constant.
const char* constant_text(const FuncExpr& call, int position) {
  Node* argument = pg::node(list_nth(call.args, position));
  while (const RelabelType* relabel = IVM_AS(RelabelType, argument)) argument = pg::node(relabel->arg);
  const Const* constant = IVM_AS(Const, argument);
  if (constant == nullptr || constant->constisnull) return nullptr;
  return pg::call([&] { return TextDatumGetCString(constant->constvalue); });
}

}  // namespace

bool is_written_in_c(const FormData_pg_proc& function) {
  return function.prolang == ClanguageId || function.prolang == INTERNALlanguageId;
}

bool prints_arguments(std::string_view name) {
  return starts_with_any(name, {"json", "to_json", "concat"}) ||
         one_of(name, {"row_to_json", "array_to_json", "array_to_string", "format", "textanycat", "anytextcat",
                       "quote_literal", "quote_nullable"});
}

bool is_pure_built_in(std::string_view name) {
  return prints_arguments(name) ||
         starts_with_any(name, {"timestamp", "date", "time", "interval_", "ts_match_", "xml"}) ||
         one_of(name, {"extract",
                       "overlaps",
                       "in_range",
                       "age",
                       "generate_series",
                       "make_timestamptz",
                       "to_char",
                       "to_date",
                       "to_number",
                       "to_timestamp",
                       "money",
                       "numeric",
                       "length",
                       "convert",
                       "convert_from",
                       "convert_to",
                       "to_tsvector",
                       "to_tsquery",
                       "plainto_tsquery",
                       "phraseto_tsquery",
                       "websearch_to_tsquery",
                       "ts_headline",
                       "ts_parse",
                       "ts_token_type",
                       "get_current_ts_config",
                       "pg_typeof",
                       "aclexplode",
                       "pg_options_to_table",
                       "getdatabaseencoding",
                       "pg_encoding_to_char",
                       "pg_char_to_encoding"});
}

bool is_pure_in_extension(const FormData_pg_proc& function) {
  if (function.provolatile != PROVOLATILE_STABLE || !is_written_in_c(function)) return false;
  const char* extension = pg::call(get_extension_name, extension_of(function.oid));
  return extension != nullptr && one_of(extension, {"unaccent", "pg_trgm"});
}

std::set<Oid> functions_reading(Oid dictionary) {
  std::set<Oid> functions;
  const Oid extension = pg::call(getExtensionOfObject, Oid{TSDictionaryRelationId}, dictionary);
  if (extension == InvalidOid || extension != pg::call(get_extension_oid, "unaccent", /*missing_ok=*/true))
    return functions;
  for (const FormData_pg_depend& row : pg::dependants(ExtensionRelationId, extension)) {
    if (row.classid == ProcedureRelationId && row.deptype == DEPENDENCY_EXTENSION) functions.insert(row.objid);
  }
  return functions;
}

// An aggregate that a user has made of an extension's functions does not count: they may really be volatile.
bool is_unlabelled_step(const FormData_pg_proc& function, Oid aggregate) {
  return function.provolatile == PROVOLATILE_VOLATILE && is_written_in_c(function) &&
         extension_of(function.oid) != InvalidOid && extension_of(aggregate) != InvalidOid;
}

std::optional<std::string> setting_named_by(Node* call, const std::vector<std::string>& settings) {
  const FuncExpr* plain = IVM_AS(FuncExpr, call);
  if (plain == nullptr || (plain->funcid != F_CURRENT_SETTING_TEXT && plain->funcid != F_CURRENT_SETTING_TEXT_BOOL))
    return std::nullopt;
  const char* name = constant_text(*plain, 0);
  for (const std::string& setting : settings) {
    if (name != nullptr && pg_strcasecmp(name, setting.c_str()) == 0) return setting;
  }
  return std::nullopt;
}

Oid type_tested_by([[maybe_unused]] Node* call) {
  Oid type = InvalidOid;
#if PG_VERSION_NUM >= 160000
  const FuncExpr* plain = IVM_AS(FuncExpr, call);
  const char* name = plain != nullptr && plain->funcid == F_PG_INPUT_IS_VALID ? constant_text(*plain, 1) : nullptr;
  const auto parse = [&] {
    int32 typmod = -1;
    return parseTypeString(name, &type, &typmod, pg::node(makeNode(ErrorSaveContext)));
  };
  if (name == nullptr || !pg::call(parse)) return InvalidOid;
#endif
  // Whether a text is a valid regclass, regconfig and so on depends on the catalogs.
  return type != InvalidOid && built_in(type) && !type_label(type).starts_with("reg") ? type : InvalidOid;
}

}  // namespace ivm::frontend
