#include "frontend/risks.hpp"

#include <algorithm>

#include "frontend/context.hpp"
#include "frontend/index_support.hpp"

namespace ivm::frontend {
namespace {

Risk function_risk(Oid function) {
  if (pg::call(get_func_leakproof, function)) return Risk::kNone;
  if (!built_in(function)) return Risk::kAny;
  const std::string name = pg::call(get_func_name, function);
  for (const char* suffix : {"pl", "mi", "mul", "um", "_add", "_sub", "uminus"}) {
    if (name.ends_with(suffix)) return Risk::kOverflow;
  }
  return Risk::kAny;
}

Risk operator_risk(Oid op) {
  switch (built_in(op) ? pg::call(get_oprrest, op) : InvalidOid) {
    case F_EQSEL:
    case F_NEQSEL:
    case F_SCALARLTSEL:
    case F_SCALARLESEL:
    case F_SCALARGTSEL:
    case F_SCALARGESEL:
      return Risk::kNone;
    default:
      return function_risk(pg::call(get_opcode, op));
  }
}

// Whether the node is an integer divided by a positive constant, or the remainder of that.
bool divides_safely(Node* node) {
  const OpExpr* op = IVM_AS(OpExpr, node);
  if (op == nullptr || !built_in(op->opno) || list_length(op->args) != 2) return false;
  const std::string_view name = pg::call(get_opname, op->opno);
  Node* divisor = pg::call(strip_implicit_coercions, pg::node(lsecond(op->args)));
  const Const* value = IVM_AS(Const, divisor);
  return (name == "/" || name == "%") && scale_of(op->opresulttype) == algebra::Scale::kInteger && value != nullptr &&
         value->consttype == INT4OID && !value->constisnull && DatumGetInt32(value->constvalue) > 0;
}

// Whether the node is a number that is not zero, or is NULLIF(..., 0).
bool is_never_zero(Node* node) {
  const auto is_zero = [](Node* operand) -> std::optional<bool> {
    const Const* value = IVM_AS(Const, pg::call(strip_implicit_coercions, operand));
    if (value == nullptr || value->constisnull) return std::nullopt;
    if (value->consttype == INT4OID) return DatumGetInt32(value->constvalue) == 0;
    if (value->consttype != NUMERICOID) return std::nullopt;
    return DatumGetFloat8(
               pg::call(DirectFunctionCall1Coll, numeric_float8_no_overflow, InvalidOid, value->constvalue)) == 0;
  };
  const NullIfExpr* call = IVM_AS(NullIfExpr, pg::call(strip_implicit_coercions, node));
  return call != nullptr ? built_in(call->opno) && is_zero(pg::node(lsecond(call->args))) == true
                         : is_zero(node) == false;
}

// Whether the node is arithmetic that can only overflow: rounding, a cast to a wider type, or a safe division.
bool only_overflows(Node* node) {
  static const std::set<std::string_view> rounding{"round", "trunc", "ceil", "ceiling", "floor", "sign"};
  const auto is_number = [](Node* own) { return algebra::is_number(scale_of(pg::call(exprType, own))); };
  if (const OpExpr* op = IVM_AS(OpExpr, node)) {
    return built_in(op->opno) && std::string_view(pg::call(get_opname, op->opno)) == "/" && is_number(node) &&
           is_number(pg::node(lsecond(op->args))) && is_never_zero(pg::node(lsecond(op->args)));
  }
  const FuncExpr* call = IVM_AS(FuncExpr, node);
  if (call == nullptr || !built_in(call->funcid) || call->args == NIL || !is_number(pg::node(linitial(call->args))))
    return false;
  const std::string_view name = pg::call(get_func_name, call->funcid);
  return rounding.contains(name) || (list_length(call->args) == 1 && (name == "numeric" || name == "float8"));
}

}  // namespace

Risk risk_of(Node* node) {
  switch (nodeTag(node)) {
    case T_FuncExpr:
      if (castNode(FuncExpr, node)->funcformat == COERCE_IMPLICIT_CAST) return Risk::kNone;
      return function_risk(castNode(FuncExpr, node)->funcid);
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
      return operator_risk(reinterpret_cast<OpExpr*>(node)->opno);
    case T_ScalarArrayOpExpr:
      return operator_risk(castNode(ScalarArrayOpExpr, node)->opno);
    case T_List:
    case T_Const:
    case T_BoolExpr:
    case T_CaseExpr:
    case T_CaseWhen:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_MinMaxExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_RowExpr:
    case T_RowCompareExpr:
    case T_FieldSelect:
    case T_RelabelType:
    case T_CollateExpr:
      return Risk::kNone;
    default:
      return Risk::kAny;
  }
}

std::optional<Risk> lesser_risk_of(Node* node) {
  static const std::set<std::string_view> total{"lower",
                                                "upper",
                                                "btrim",
                                                "ltrim",
                                                "rtrim",
                                                "md5",
                                                "left",
                                                "right",
                                                "length",
                                                "reverse",
                                                "textcat",
                                                "textanycat",
                                                "anytextcat",
                                                "concat",
                                                "concat_ws",
                                                "replace",
                                                "string_to_array",
                                                "jsonb_object_field",
                                                "jsonb_object_field_text",
                                                "jsonb_extract_path_text",
                                                "jsonb_extract_path"};
  if ((IsA(node, ArrayExpr) && !castNode(ArrayExpr, node)->multidims) || divides_safely(node)) return Risk::kNone;
  if (const auto* cast = IVM_AS(CoerceViaIO, node); cast && cast->resulttype == TEXTOID)
    return built_in(pg::call(exprType, pg::node(cast->arg))) ? std::optional(Risk::kNone) : std::nullopt;
  if (const auto* cast = IVM_AS(ArrayCoerceExpr, node); cast && cast->coerceformat == COERCE_IMPLICIT_CAST)
    return Risk::kNone;
  if (const FuncExpr* call = IVM_AS(FuncExpr, node);
      call && extracts_epoch(*call) && pg::call(exprType, pg::node(lsecond(call->args))) == INTERVALOID)
    return Risk::kNone;
  if (only_overflows(node)) return Risk::kOverflow;
  if (IsA(node, RowCompareExpr)) return std::nullopt;
  const std::vector<Oid> operators = operators_of(node);
  if (operators.size() == 1 && is_index_operator(operators[0]))
    return built_in(operators[0]) ? Risk::kNone : Risk::kBadOperand;
  const Oid function = operators.size() == 1 ? pg::call(get_opcode, operators[0])
                       : IsA(node, FuncExpr) ? function_of(node)
                                             : InvalidOid;
  if (function == InvalidOid) return std::nullopt;
  if (!built_in(function)) return is_index_function(function) ? std::optional(Risk::kBadOperand) : std::nullopt;
  const std::string_view name = pg::call(get_func_name, function);
  // With an encoding's name, length() checks the bytes.
  if (total.contains(name) && (name != "length" || pg::call(get_func_nargs, function) == 1)) return Risk::kNone;
  const bool shifts =
      name.ends_with("_pl_interval") || name.ends_with("_mi_interval") || name.starts_with("interval_pl_");
  return shifts || name == "abs" || name == "date_pli" || name == "date_mii" ? std::optional(Risk::kOverflow)
                                                                             : std::nullopt;
}

bool converts_times(Node* node) {
  const FuncExpr* call = IVM_AS(FuncExpr, node);
  if (call == nullptr || !built_in(call->funcid)) return false;
  const std::vector<Node*> arguments = pg::items<Node>(call->args);
  return std::ranges::all_of(arguments, [](Node* argument) {
    const Oid type = pg::call(exprType, argument);
    return IsA(argument, Const) || type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
           type == DATERANGEOID || type == TSRANGEOID || type == TSTZRANGEOID;
  });
}

}  // namespace ivm::frontend
