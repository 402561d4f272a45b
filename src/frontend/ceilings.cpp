#include "frontend/ceilings.hpp"

#include "frontend/context.hpp"
#include "pg/integers.hpp"

namespace ivm::frontend {
namespace {

// The largest value of a constant integer, or of a constant array of integers.
std::optional<int64> largest_integer(Node* expression) {
  const auto varies = [](Node* node) { return IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref); };
  if (pg::any_node(expression, varies)) return std::nullopt;
  Node* folded = pg::call(eval_const_expressions, nullptr, expression);
  const Const* value = IVM_AS(Const, folded);
  if (value == nullptr || value->constisnull) return std::nullopt;
  const Oid element = pg::call(get_element_type, value->consttype);
  const Oid type = element != InvalidOid ? element : value->consttype;
  if (!pg::is_integer(type)) return std::nullopt;
  const auto number = [&](Datum own) -> int64 {
    return type == INT8OID ? DatumGetInt64(own) : type == INT4OID ? DatumGetInt32(own) : DatumGetInt16(own);
  };
  if (element == InvalidOid) return number(value->constvalue);
  int64 largest = 0;
  pg::call([&] {
    ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(value->constvalue), 0, nullptr);
    Datum own = 0;
    for (bool null = false; array_iterate(elements, &own, &null);) largest = std::max(largest, null ? 0 : number(own));
  });
  return largest;
}

std::optional<VarCeiling> ceiling_of_comparison(Oid op, Node* left, Node* right) {
  const Var* var = IVM_AS(Var, left);
  if (var == nullptr || scale_of(var->vartype) != algebra::Scale::kInteger || op == InvalidOid || !built_in(op))
    return std::nullopt;
  const std::string name = pg::call(get_opname, op);
  const std::optional<int64> bound = name == "<" || name == "<=" || name == "=" ? largest_integer(right) : std::nullopt;
  if (!bound) return std::nullopt;
  return VarCeiling{var, *bound <= 0 ? 0 : name == "<" ? *bound - 1 : *bound};
}

}  // namespace

std::optional<VarCeiling> ceiling_of(Node* condition) {
  pg::call(check_stack_depth);
  if (const OpExpr* op = IVM_AS(OpExpr, condition); op != nullptr && list_length(op->args) == 2) {
    Node *left = pg::node(linitial(op->args)), *right = pg::node(lsecond(op->args));
    return IsA(left, Var) ? ceiling_of_comparison(op->opno, left, right)
                          : ceiling_of_comparison(pg::call(get_commutator, op->opno), right, left);
  }
  if (const ScalarArrayOpExpr* any = IVM_AS(ScalarArrayOpExpr, condition); any != nullptr && any->useOr)
    return ceiling_of_comparison(any->opno, pg::node(linitial(any->args)), pg::node(lsecond(any->args)));
  const BoolExpr* logic = IVM_AS(BoolExpr, condition);
  if (logic == nullptr || logic->boolop == NOT_EXPR) return std::nullopt;
  std::optional<VarCeiling> result;
  for (Node* operand : pg::items<Node>(logic->args)) {
    const std::optional<VarCeiling> own = ceiling_of(operand);
    if (logic->boolop == AND_EXPR) {
      if (own) return own;
      continue;
    }
    if (!own || (result && !pg::same(result->var, own->var))) return std::nullopt;
    if (!result || own->most > result->most) result = own;
  }
  return result;
}

}  // namespace ivm::frontend
