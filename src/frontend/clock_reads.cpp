// Recognises the expressions that read the clock.
#include <algorithm>

#include "frontend/clock.hpp"
#include "frontend/context.hpp"
#include "frontend/inline_trees.hpp"
#include "rows/value.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/scansup.h"
}

namespace ivm::frontend {
namespace {

Node* moment(int parameter) {
  return pg::call([&] { return pg::make_parameter(parameter, TIMESTAMPTZOID, -1, InvalidOid); });
}

Node* cast_to(Node* value, Oid type, int32 typmod = -1) {
  return pg::call([&] {
    return coerce_to_target_type(nullptr, value, exprType(value), type, typmod, COERCION_EXPLICIT, COERCE_EXPLICIT_CAST,
                                 -1);
  });
}

Node* today() { return cast_to(moment(kTransactionStart), DATEOID); }

Node* call_of(Oid function, Node* first, Node* second) {
  return pg::call([&] {
    return pg::node(makeFuncExpr(function, get_func_rettype(function), lappend(lappend(NIL, first), second), InvalidOid,
                                 InvalidOid, COERCE_EXPLICIT_CALL));
  });
}

// `'now'::text::date` is evaluated each time, unlike `'now'::date`. Old versions of pg_dump wrote CURRENT_DATE so.
Node* from_special_word(const CoerceViaIO& cast) {
  const Oid type = cast.resulttype;
  const bool has_date = type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
  if (!has_date && type != TIMEOID && type != TIMETZOID) return nullptr;
  const std::string word = word_in(pg::node(cast.arg));
  if (word == "now") return cast_to(moment(kTransactionStart), type);
  if (!has_date || (word != "today" && word != "tomorrow" && word != "yesterday")) return nullptr;
  const int days = word == "today" ? 0 : word == "tomorrow" ? 1 : -1;
  Const* offset = pg::call([&] { return makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(days), false, true); });
  return cast_to(call_of(F_DATE_PLI, today(), pg::node(offset)), type);
}

enum class Reads { kNothing, kClock, kMore };

bool may_change_otherwise(Oid function) {
  const char volatility = pg::call(func_volatile, function);
  return built_in(function) ? volatility == PROVOLATILE_VOLATILE : volatility != PROVOLATILE_IMMUTABLE;
}

Reads reads_of(Node* node) {
  pg::call(check_stack_depth);
  switch (nodeTag(node)) {
    case T_FuncExpr:
      if (castNode(FuncExpr, node)->funcretset || may_change_otherwise(function_of(node))) return Reads::kMore;
      break;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_ScalarArrayOpExpr:
      if (pg::call(expression_returns_set, node) || may_change_otherwise(pg::call(get_opcode, operators_of(node)[0])))
        return Reads::kMore;
      break;
    case T_SQLValueFunction:
      return from_moment(node) != nullptr ? Reads::kClock : Reads::kMore;
    case T_Const:
    case T_List:
    case T_NamedArgExpr:
    case T_CoerceViaIO:
    case T_RelabelType:
    case T_BoolExpr:
    case T_CaseExpr:
    case T_CaseWhen:
    case T_CoalesceExpr:
    case T_MinMaxExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_ArrayExpr:
      break;
    default:
      return Reads::kMore;
  }
  Reads result = Reads::kNothing;
  pg::any_child(node, [&](Node* child) { return (result = std::max(result, reads_of(child))) == Reads::kMore; });
  return result == Reads::kNothing && from_moment(node) != nullptr ? Reads::kClock : result;
}

// Whether the function drops the seconds of a time, as date_trunc('hour', ...) does.
bool drops_seconds(const FuncExpr& call) {
  if (!built_in(call.funcid) || list_length(call.args) < 2) return false;
  const std::string name = pg::call(get_func_name, call.funcid);
  const std::string word = word_in(pg::node(name == "to_char" ? lsecond(call.args) : linitial(call.args)));
  const auto has_any = [&](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return word.find(part) != std::string::npos; });
  };
  if (name == "to_char") return !word.empty() && !has_any({"ss", "ms", "us", "ff"});
  if (name == "date_bin") {
    const Const* stride = IVM_AS(Const, linitial(call.args));
    const Interval* span = stride && !stride->constisnull ? DatumGetIntervalP(stride->constvalue) : nullptr;
    return span != nullptr && (span->day > 0 || span->time >= USECS_PER_MINUTE);
  }
  const bool by_unit = name == "date_trunc" || name == "date_part" || name == "extract";
  return by_unit && !word.empty() && !has_any({"sec", "ms", "us", "epoch", "jul"}) && word != "s" && word != "j";
}

bool is_continuous(Node* node) {
  const bool container = IsA(node, List) || IsA(node, CaseWhen);
  if (const Oid type = container ? InvalidOid : pg::call(exprType, node); type == DATEOID || type == BOOLOID)
    return false;
  if (const FuncExpr* call = IVM_AS(FuncExpr, node); call && drops_seconds(*call)) return false;
  if (Node* own = from_moment(node)) return is_continuous(own);
  return IsA(node, Param) || pg::any_child(node, is_continuous);
}

}  // namespace

std::string word_in(Node* node) {
  while (const RelabelType* relabel = IVM_AS(RelabelType, node)) node = pg::node(relabel->arg);
  const Const* constant = IVM_AS(Const, node);
  if (constant == nullptr || constant->constisnull ||
      (constant->consttype != TEXTOID && constant->consttype != VARCHAROID))
    return {};
  std::string text(rows::contents(constant->constvalue));
  std::ranges::transform(text, text.begin(), pg_ascii_tolower);
  text.erase(text.begin(), std::ranges::find_if_not(text, scanner_isspace));
  text.erase(std::find_if_not(text.rbegin(), text.rend(), scanner_isspace).base(), text.end());
  return text;
}

Node* from_moment(Node* node) {
  if (const SQLValueFunction* value = IVM_AS(SQLValueFunction, node))
    return value->op < SVFOP_CURRENT_ROLE ? cast_to(moment(kTransactionStart), value->type, value->typmod) : nullptr;
  if (const CoerceViaIO* cast = IVM_AS(CoerceViaIO, node)) return from_special_word(*cast);
  switch (function_of(node)) {
    case F_NOW:
    case F_TRANSACTION_TIMESTAMP:
      return moment(kTransactionStart);
    case F_STATEMENT_TIMESTAMP:
      return moment(kStatementStart);
    default:
      return nullptr;
  }
}

bool reads_only_clock(Node* node) { return reads_of(node) == Reads::kClock; }

algebra::Pace pace_of(Node* node) { return is_continuous(node) ? algebra::Pace::kContinuous : algebra::Pace::kSteps; }

}  // namespace ivm::frontend
