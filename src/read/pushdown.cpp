#include "read/pushdown.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "optimizer/clauses.h"
}

namespace ivm::read {
namespace {

Node* bare(Node* node) { return IsA(node, RelabelType) ? bare(pg::node(castNode(RelabelType, node)->arg)) : node; }

// `column op value`, or the reverse, or `column op ANY (value)`.
struct Comparison {
  const Var* column;
  size_t side;  // of the column
  std::vector<Node*> operands;
  Oid op, collation;
  bool any;
};

// Only comparisons that cannot leak a value qualify, because the query may evaluate them on rows that are not in the
// view. The column must belong to the range table entry `relation`, unless that is 0.
std::optional<Comparison> comparison_of(Node* clause, Index relation) {
  const OpExpr* plain = IVM_AS(OpExpr, clause);
  const ScalarArrayOpExpr* list = IVM_AS(ScalarArrayOpExpr, clause);
  const List* args = plain ? plain->args : list && list->useOr ? list->args : NIL;
  if (args == NIL || list_length(args) != 2) return std::nullopt;
  const Oid op = plain ? plain->opno : list->opno, function = pg::call(get_opcode, op);
  const Oid estimator = op < FirstNormalObjectId ? pg::call(get_oprrest, op) : InvalidOid;
  if ((!pg::call(get_func_leakproof, function) && estimator != F_EQSEL) ||
      pg::call(func_volatile, function) != PROVOLATILE_IMMUTABLE)
    return std::nullopt;
  const std::vector<Node*> operands = pg::items<Node>(args);
  for (size_t side = 0; side < (list ? 1 : 2); ++side) {
    const Var* column = IVM_AS(Var, bare(operands[side]));
    Node* value = operands[1 - side];
    if (column == nullptr || column->varattno <= 0 || (relation != 0 && static_cast<Index>(column->varno) != relation))
      continue;
    if (pg::call(contain_volatile_functions, value) || pg::call(contain_subplans, value) ||
        pg::call(get_typtype, pg::call(exprType, value)) == TYPTYPE_PSEUDO)
      continue;
    return Comparison{column, side, operands, op, plain ? plain->inputcollid : list->inputcollid, list != nullptr};
  }
  return std::nullopt;
}

}  // namespace

bool reads_executor_parameter(Node* node, void* /*context*/) {
  if (const Param* parameter = IVM_AS(Param, node)) return parameter->paramkind != PARAM_EXTERN;
  return expression_tree_walker(node, IVM_CALLBACK(bool, reads_executor_parameter), nullptr);
}

bool is_join_key(Node* clause, Index relation) {
  const std::optional<Comparison> comparison = comparison_of(clause, relation);
  return comparison && pg::call(get_oprrest, comparison->op) == F_EQSEL;
}

Pushdown::Pushdown(const List* clauses, ExprContext* context, Values values, std::vector<Parameter> first)
    : Filter{{}, std::move(first)} {
  for (Node* clause : pg::items<Node>(clauses)) {
    const std::optional<Comparison> comparison = comparison_of(clause, 0);
    if (!comparison) continue;
    const auto& [column, side, operands, op, collation, any] = *comparison;
    Node* value = operands[1 - side];
    const bool varies = pg::call(reads_executor_parameter, value, nullptr);
    if (pg::call(contain_var_clause, value) || (varies && values == Values::kConstant)) continue;
    changes |= varies;
    Parameter& parameter = parameters.emplace_back(Parameter{pg::call(exprType, value), {}});
    pg::call([&] {
      parameter.value.datum =
          ExecEvalExpr(ExecInitExpr(reinterpret_cast<Expr*>(value), nullptr), context, &parameter.value.null);
    });
    std::array<std::string, 2> text;
    text.at(side) = "(c" + std::to_string(column->varattno) + "::" + pg::type_sql(pg::call(exprType, operands[side])) +
                    (column->varcollid != InvalidOid ? pg::collate_sql(collation) : "") + ")";
    text.at(1 - side) = "($" + std::to_string(parameters.size()) + ")";
    where +=
        (where.empty() ? " WHERE " : " AND ") + text[0] + " " + pg::operator_sql(op) + (any ? " ANY " : " ") + text[1];
  }
}

}  // namespace ivm::read
