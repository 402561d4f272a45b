// What a definition may use: only what gives the same answer until a captured row changes.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
using algebra::Unsupported;

namespace {

constexpr const char* kClockHint =
    "Keep the time in a one-row table that a job updates, and join that table (see docs/recent-rows.md); or "
    "filter when you read the view.";
constexpr const char* kSessionHint = "Keep that value as a column of the view, and filter when you read the view.";

bool one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool reads_clock(Oid function, const std::string& name) {
  return one_of(name, {"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "timeofday"}) ||
         (name == "age" && pg::call(get_func_nargs, function) == 1) ||
         // A named zone's offset for a time of day is today's.
         function == F_TIMETZ_TIME || function == F_TIMEZONE_TEXT_TIMETZ ||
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

bool names_catalog_object(Oid type) {
  switch (type) {
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGTYPEOID:
    case REGROLEOID:
    case REGNAMESPACEOID:
    case ACLITEMOID:
      return true;
    default:
      return false;
  }
}

}  // namespace

void Context::admit_printing(Oid type) {
  if (names_catalog_object(type) || names_catalog_object(pg::call(get_base_element_type, type))) {
    throw Unsupported("the text form of type " + pg::type_sql(type) + ", which changes when an object is renamed",
                      "Keep the value itself in the view, and cast it when you read the view.");
  }
  definition.settings = true;
}

void Context::admit_function(Oid function, Node* call) {
  const char volatility = pg::call(func_volatile, function);
  const bool own = pg::call(get_func_namespace, function) == pg::call(get_namespace_oid, "ivm", true);
  if (!built_in(function) && !own) {
    definition.functions.insert(function);
    definition.settings = definition.user_code = true;
  }
  const std::string name = pg::call(get_func_name, function);
  const bool prints = built_in(function) && prints_arguments(name);
  if (const FuncExpr* plain = IVM_AS(FuncExpr, call); plain && prints) {
    for (Node* argument : pg::items<Node>(plain->args)) admit_printing(pg::call(exprType, argument));
  }
  // Aggregates such as json_agg are labelled by their final function, so take the name's word too.
  definition.settings |= prints || volatility != PROVOLATILE_IMMUTABLE;
  if (volatility == PROVOLATILE_IMMUTABLE) return;

  if (built_in(function) && reads_clock(function, name))
    throw Unsupported(name + "(), which reads the clock", kClockHint);
  if (volatility == PROVOLATILE_VOLATILE) {
    throw Unsupported("the volatile function " + name + "()",
                      "Store its result in a column of the table, or call it when you read the view.");
  }
  if (!built_in(function)) {
    throw Unsupported("the STABLE function " + name + "()",
                      "If it reads tables, join them in the view instead. If its result depends on its arguments "
                      "alone, declare it IMMUTABLE.");
  }
  if (!depends_on_settings(name))
    throw Unsupported(name + "(), which depends on the session or the catalogs", kSessionHint);
}

void Context::admit(Node* node) {
  const auto note_type = [&] { type_of(node); };
  switch (nodeTag(node)) {
    case T_FuncExpr:
      note_type();
      return admit_function(castNode(FuncExpr, node)->funcid, node);
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
      return admit_function(pg::call(get_opcode, reinterpret_cast<OpExpr*>(node)->opno), node);
    case T_ScalarArrayOpExpr:
      return admit_function(pg::call(get_opcode, castNode(ScalarArrayOpExpr, node)->opno), node);
    case T_RowCompareExpr:
      for (const Oid op : pg::oids(castNode(RowCompareExpr, node)->opnos))
        admit_function(pg::call(get_opcode, op), node);
      return;
    case T_WindowFunc:
      return admit_function(castNode(WindowFunc, node)->winfnoid, node);
    case T_Aggref: {
      const Oid aggregate = castNode(Aggref, node)->aggfnoid;
      admit_function(aggregate, node);
      // CREATE AGGREGATE labels every aggregate IMMUTABLE, whatever it calls.
      std::vector<Oid> steps;
      pg::scan_catalog(AggregateRelationId, AggregateFnoidIndexId, {{Anum_pg_aggregate_aggfnoid, aggregate}},
                       [&](HeapTuple tuple, TupleDesc) {
                         const auto& row = pg::form<FormData_pg_aggregate>(tuple);
                         steps = {row.aggtransfn, row.aggfinalfn};
                       });
      for (const Oid step : steps) {
        if (step != InvalidOid && !built_in(aggregate)) admit_function(step, node);
      }
      return;
    }
    case T_CoerceViaIO:
      note_type();
      admit_printing(castNode(CoerceViaIO, node)->resulttype);
      return admit_printing(pg::call(exprType, pg::node(castNode(CoerceViaIO, node)->arg)));
    case T_SQLValueFunction:
      if (castNode(SQLValueFunction, node)->op < SVFOP_CURRENT_ROLE) {
        throw Unsupported(
            std::string(pg::call(deparse_expression, node, NIL, false, false)) + ", which reads the clock", kClockHint);
      }
      throw Unsupported(
          std::string(pg::call(deparse_expression, node, NIL, false, false)) + ", which depends on the session",
          kSessionHint);
    case T_CoerceToDomain:
      definition.settings = definition.user_code = true;
      return note_type();
    case T_Const:
      if (castNode(Const, node)->consttype == REGCLASSOID && !castNode(Const, node)->constisnull) {
        definition.relations.insert(DatumGetObjectId(castNode(Const, node)->constvalue));
      }
      return note_type();
    case T_RelabelType:
    case T_RowExpr:
    case T_ArrayExpr:
    case T_ArrayCoerceExpr:
    case T_ConvertRowtypeExpr:
    case T_FieldSelect:
      return note_type();
    default:
      definition.settings |= IsA(node, XmlExpr) || IsA(node, TableFunc) || pg::is_sql_json(node);
  }
}

}  // namespace ivm::frontend
