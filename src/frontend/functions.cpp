// Checks the functions that a definition calls. A function's result may depend only on its arguments, and on the
// settings that are pinned when the view is created, such as TimeZone. It must be labelled IMMUTABLE, be known to be
// pure (purity.hpp), or be trusted by the view's creator (rules.hpp).
#include "frontend/context.hpp"
#include "frontend/purity.hpp"
#include "pg/aggregate.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "utils/regproc.h"
}

namespace ivm::frontend {
namespace {

constexpr const char* kClockHint =
    "Read the clock in the view's query itself, as in WHERE created_at > now() - interval '1 day' (see "
    "docs/clock.md).";
constexpr const char* kRunningClockHint = "Use now(), which has one value throughout a transaction.";
constexpr const char* kSessionHint =
    "Leave it out of the view, and use it in the select list or the WHERE clause of the query that reads the view.";

// The hint for a function of the user's that may only be labelled wrongly. VOLATILE is what CREATE FUNCTION assumes.
// The suggested list keeps the functions that are trusted already, because SET replaces it.
std::string relabel_hint(Oid function, const std::set<Oid>& trusted) {
  std::string list;
  for (const Oid other : trusted) list += std::string(pg::call(format_procedure, other)) + ", ";
  const std::string signature = pg::call(format_procedure, function);
  return "If its result depends on its arguments alone, run ALTER FUNCTION " + signature +
         " IMMUTABLE. To leave it as it is, run SET ivm.trusted_functions = " + pg::quote_text(list + signature) +
         " before you create the view.";
}

std::string setting_hint(const std::vector<std::string>& settings) {
  std::string list;
  for (const std::string& setting : settings) list += (list.empty() ? "" : ", ") + setting;
  return "Keep the value in a one-row table and join that, or use the setting in the query that reads the view. A view "
         "can read only these settings, each by a constant name: " +
         list + ".";
}

bool reads_clock(Oid function, const std::string& name) {
  return name == "now" || name == "transaction_timestamp" || name == "statement_timestamp" ||
         (name == "age" && function != F_AGE_XID && pg::call(get_func_nargs, function) == 1);
}

// A time of day has no date, so converting it to a named time zone uses the offset that the zone has today.
bool uses_todays_offset(Oid function, const std::string& name) {
  return function == F_TIMETZ_TIME || function == F_TIMEZONE_TEXT_TIMETZ ||
         (name == "timezone" && pg::call(get_func_nargs, function) == 1 &&
          pg::call(get_func_rettype, function) == TIMETZOID);
}

// A function that accepts any record, as hstore(record) does, is assumed to convert its fields to text, since it can do
// nothing else with fields of unknown types.
bool takes_any_record(const FormData_pg_proc& function) {
  return std::ranges::count(std::span(function.proargtypes.values, function.pronargs), Oid{RECORDOID}) > 0;
}

}  // namespace

HeapTuple function_row(Oid function) {
  HeapTuple row = pg::call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
  if (row == nullptr)
    pg::raise(ERRCODE_UNDEFINED_FUNCTION, "function with OID " + std::to_string(function) + " does not exist");
  return row;
}

void Context::admit_function(Oid function, Node* call) {
  const auto& row = pg::form<FormData_pg_proc>(function_row(function));
  const std::string name = NameStr(row.proname);
  const pg::Override<ObjectAddress> culprit(culprit_, {ProcedureRelationId, function, 0});
  const bool user_defined =
      !built_in(function) && row.pronamespace != pg::call(get_namespace_oid, "ivm", /*missing_ok=*/true);
  // Generated SQL does not name a function that is called indirectly, such as the comparison of an extension's type.
  if (user_defined && !route_) definition.functions.insert(function);
  if (user_defined && (!route_ || !is_written_in_c(row))) definition.settings = definition.user_code = true;
  // The volatility label of an aggregate such as json_agg reflects only its final function, so this goes by the name.
  if (call != nullptr && (built_in(function) ? prints_arguments(name) : user_defined && takes_any_record(row))) {
    // The functions that a conversion calls are no steps of an aggregate.
    const pg::Override<Oid> outside(aggregate_, InvalidOid);
    admit_conversions(call);
  }
  if (function == F_PG_PARTITION_ROOT) note_refusal(name + "(), which depends on the catalogs", kSessionHint);
  if (row.provolatile == PROVOLATILE_IMMUTABLE) return;

  definition.settings = true;
  built_in(function) ? admit_mutable_built_in(row, call) : admit_mutable_user_function(row);
}

void Context::admit_mutable_built_in(const FormData_pg_proc& function, Node* call) {
  const std::string name = NameStr(function.proname);
  if (function.oid == F_CLOCK_TIMESTAMP || function.oid == F_TIMEOFDAY) {
    refuse(name + "(), which reads the clock anew at each call", kRunningClockHint);
  } else if (reads_clock(function.oid, name)) {
    refuse(name + "(), which reads the clock", kClockHint);
  } else if (uses_todays_offset(function.oid, name)) {
    refuse(name + "(), which uses the time zone's offset on the current day",
           "Convert a timestamp instead of a time of day, or give a fixed offset: AT TIME ZONE INTERVAL '2 hours'.");
  } else if (function.provolatile == PROVOLATILE_VOLATILE) {
    refuse("the volatile function " + name + "()",
           "Store its result in a column of the table, or call it when you read the view.");
  } else if (name == "current_setting") {
    if (setting_named_by(call, rules_.settings)) return;
    refuse("current_setting(), which depends on the session", setting_hint(rules_.settings));
  } else if (name == "enum_range" || name == "enum_first" || name == "enum_last") {
    refuse(name + "(), whose result changes when the type gains a value",
           "Write the values out, or keep them in a table and join that.");
  } else if (function.oid == F_AGE_XID || (!is_pure_built_in(name) && type_tested_by(call) == InvalidOid)) {
    refuse(name + "(), which depends on the session or the catalogs", kSessionHint);
  }
}

bool Context::counts_as_pure(const FormData_pg_proc& function) const {
  const bool pure_step =
      aggregate_ != InvalidOid && (rules_.trusted.contains(aggregate_) || is_unlabelled_step(function, aggregate_));
  return pure_step || rules_.trusted.contains(function.oid) || is_pure_in_extension(function);
}

void Context::admit_mutable_user_function(const FormData_pg_proc& function) {
  if (counts_as_pure(function)) {
    definition.user_code = true;
    return;
  }
  const std::string name = std::string(NameStr(function.proname)) + "()";
  const std::string remedies = relabel_hint(function.oid, rules_.trusted);
  const bool stable = function.provolatile == PROVOLATILE_STABLE;
  const std::string construct = (stable ? "the STABLE function " : "the volatile function ") + name;
  const std::string hint =
      stable ? "If it reads tables, join them in the view instead. " + remedies
             : remedies + " Otherwise store its result in a column of the table, or call it when you read the view.";
  // A route's hint replaces the function's own, but these remedies work on every route.
  const pg::Override<std::optional<Route>> restore(route_, route_);
  if (route_ && !route_->hint.empty()) route_->hint += " The function may also be pure. " + remedies;
  rules_.trust_may_be_missing ? note_refusal(construct, hint) : refuse(construct, hint);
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
  const pg::Override<Oid> inside(aggregate_, aggregate);
  const FormData_pg_aggregate row = pg::aggregate_row(aggregate);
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

bool Context::admit_steps(const Aggref& call, std::initializer_list<Oid> functions) {
  const pg::Override<Oid> inside(aggregate_, call.aggfnoid);
  const auto is_pure = [&](Oid function) {
    if (function == InvalidOid) return true;
    const auto& row = pg::form<FormData_pg_proc>(function_row(function));
    return row.provolatile == PROVOLATILE_IMMUTABLE || (!built_in(function) && counts_as_pure(row));
  };
  if (!std::ranges::all_of(functions, is_pure)) return false;
  for (const Oid function : functions) {
    if (function != InvalidOid) admit_function(function, pg::node(&call));
  }
  return true;
}

}  // namespace ivm::frontend
