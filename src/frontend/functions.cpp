// Checks the functions that a definition calls. A function's result may depend only on its arguments, and on the
// settings that are pinned when the view is created, such as TimeZone.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "utils/regproc.h"
}

namespace ivm::frontend {
namespace {

constexpr const char* kClockHint =
    "Keep the time in a one-row table that a job updates, and join that table (see docs/recent-rows.md); or "
    "filter when you read the view.";
constexpr const char* kSessionHint =
    "Leave it out of the view, and use it in the select list or the WHERE clause of the query that reads the view.";

// The hint for a function of the user's that may only be labelled wrongly. VOLATILE is what CREATE FUNCTION assumes.
std::string relabel_hint(Oid function) {
  return std::string("If its result depends on its arguments alone, run ALTER FUNCTION ") +
         pg::call(format_procedure_qualified, function) + " IMMUTABLE.";
}

bool one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool reads_clock(Oid function, const std::string& name) {
  return one_of(name, {"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "timeofday"}) ||
         (name == "age" && pg::call(get_func_nargs, function) == 1);
}

// A time of day has no date, so converting it to a named time zone uses the offset that the zone has today.
bool uses_todays_offset(Oid function, const std::string& name) {
  return function == F_TIMETZ_TIME || function == F_TIMEZONE_TEXT_TIMETZ ||
         (name == "timezone" && pg::call(get_func_nargs, function) == 1 &&
          pg::call(get_func_rettype, function) == TIMETZOID);
}

// Built-in functions that print a value of any type.
bool prints_arguments(const std::string& name) {
  return starts_with_any(name, {"json", "to_json", "concat"}) ||
         one_of(name, {"row_to_json", "array_to_json", "array_to_string", "format", "textanycat", "anytextcat",
                       "quote_literal", "quote_nullable"});
}

// Built-in STABLE functions that depend on nothing but formatting, time zone and text search settings.
bool depends_on_settings(const std::string& name) {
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
                       "ts_headline"});
}

HeapTuple function_row(Oid function) {
  HeapTuple row = pg::call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
  if (row == nullptr)
    pg::raise(ERRCODE_UNDEFINED_FUNCTION, "function with OID " + std::to_string(function) + " does not exist");
  return row;
}

// A function that accepts any record, as hstore(record) does, is assumed to convert its fields to text, since it can do
// nothing else with fields of unknown types.
bool takes_any_record(const FormData_pg_proc& function) {
  return std::ranges::count(std::span(function.proargtypes.values, function.pronargs), Oid{RECORDOID}) > 0;
}

}  // namespace

void Context::admit_function(Oid function, Node* call) {
  const auto& row = pg::form<FormData_pg_proc>(function_row(function));
  const std::string name = NameStr(row.proname);
  const bool user_defined =
      !built_in(function) && row.pronamespace != pg::call(get_namespace_oid, "ivm", /*missing_ok=*/true);
  // Generated SQL does not name a function that is called indirectly, such as the comparison of an extension's type.
  if (user_defined && !route_) definition.functions.insert(function);
  if (user_defined && (!route_ || (row.prolang != ClanguageId && row.prolang != INTERNALlanguageId)))
    definition.settings = definition.user_code = true;
  // The volatility label of an aggregate such as json_agg reflects only its final function, so this goes by the name.
  if (call != nullptr && (built_in(function) ? prints_arguments(name) : user_defined && takes_any_record(row)))
    admit_conversions(call);
  if (function == F_PG_PARTITION_ROOT) note_refusal(name + "(), which depends on the catalogs", kSessionHint);
  if (row.provolatile == PROVOLATILE_IMMUTABLE) return;

  definition.settings = true;
  if (built_in(function) && reads_clock(function, name)) {
    refuse(name + "(), which reads the clock", kClockHint);
  } else if (built_in(function) && uses_todays_offset(function, name)) {
    refuse(name + "(), which uses the time zone's offset on the current day",
           "Convert a timestamp instead of a time of day, or give a fixed offset: AT TIME ZONE INTERVAL '2 hours'.");
  } else if (row.provolatile == PROVOLATILE_VOLATILE) {
    refuse("the volatile function " + name + "()",
           (built_in(function) ? "Store" : relabel_hint(function) + " Otherwise store") +
               " its result in a column of the table, or call it when you read the view.");
  } else if (!built_in(function)) {
    refuse("the STABLE function " + name + "()",
           "If it reads tables, join them in the view instead. " + relabel_hint(function));
  } else if (!depends_on_settings(name)) {
    refuse(name + "(), which depends on the session or the catalogs", kSessionHint);
  }
}

void Context::admit_indirect(const std::string& place, std::initializer_list<Oid> functions, Node* call) {
  const ViaRoute via(*this, place);
  for (const Oid function : functions) {
    if (function != InvalidOid) admit_function(function, call);
  }
}

void Context::admit_value_function(Node* node) {
  const std::string name = pg::call(deparse_expression, node, NIL, /*forceprefix=*/false, /*showimplicit=*/false);
  if (castNode(SQLValueFunction, node)->op < SVFOP_CURRENT_ROLE)
    return refuse(name + ", which reads the clock", kClockHint);
  refuse(name + ", which depends on the session", kSessionHint);
}

// Admits the default values of the arguments that a call leaves out. The query does not contain them: the server's
// planner adds them.
void Context::admit_defaults(Oid function, const List* arguments) {
  HeapTuple tuple = function_row(function);
  const auto& row = pg::form<FormData_pg_proc>(tuple);
  if (list_length(arguments) >= row.pronargs || row.pronargdefaults == 0) return;
  std::set<int> given;
  for (Node* argument : pg::items<Node>(arguments)) {
    const NamedArgExpr* named = IVM_AS(NamedArgExpr, argument);
    given.insert(named ? named->argnumber : static_cast<int>(given.size()));
  }
  const auto* defaults = static_cast<const List*>(pg::call([&] {
    bool null = false;
    return stringToNode(TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &null)));
  }));
  const std::string name = std::string(NameStr(row.proname)) + "()";
  int position = row.pronargs - row.pronargdefaults;
  for (Node* value : pg::items<Node>(defaults)) {
    if (given.contains(position++)) continue;
    const ViaRoute via(*this, "a default argument of " + name,
                       "Pass a value for argument " + std::to_string(position) + " of " + name + ".");
    admit_tree(value);
  }
}

// CREATE AGGREGATE labels every aggregate IMMUTABLE, whatever it calls, so its support functions are checked one by
// one.
void Context::admit_support_functions(Oid aggregate, Node* call) {
  if (built_in(aggregate)) return;
  FormData_pg_aggregate row{};
  pg::scan_catalog(AggregateRelationId, AggregateFnoidIndexId, {{Anum_pg_aggregate_aggfnoid, aggregate}},
                   [&](HeapTuple tuple, TupleDesc) { row = pg::form<FormData_pg_aggregate>(tuple); });
  const std::string place = "the aggregate " + std::string(pg::call(get_func_name, aggregate)) + "()";
  if (IsA(call, WindowFunc)) {
    return admit_indirect(place, {row.aggtransfn, row.aggfinalfn, row.aggmtransfn, row.aggminvtransfn, row.aggmfinalfn},
                          call);
  }
  admit_function(row.aggtransfn, call);
  if (row.aggfinalfn != InvalidOid) admit_function(row.aggfinalfn, call);
  // A rebuild may use a parallel plan, which calls these too.
  if (pg::call(func_parallel, aggregate) == PROPARALLEL_SAFE)
    admit_indirect(place, {row.aggcombinefn, row.aggserialfn, row.aggdeserialfn});
}

}  // namespace ivm::frontend
