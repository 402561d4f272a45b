// Finds the expressions whose printed text may parse back to something else, and numbers them. See algebra/carried.hpp.
#include "frontend/context.hpp"
#include "frontend/trusted_calls.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

Oid schema_of_operator(Oid op) {
  const ObjectAddress address{OperatorRelationId, op, 0};
  return pg::call(get_object_namespace, &address);
}

// The operators that the server leaves out when it prints the node. `CASE x WHEN 1 THEN ...` has an `=` in each branch.
std::vector<Oid> unprinted_operators(Node* node) {
  if (IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) return {reinterpret_cast<OpExpr*>(node)->opno};
  std::vector<Oid> result;
  if (const CaseExpr* choice = IVM_AS(CaseExpr, node); choice && choice->arg) {
    for (const CaseWhen* branch : pg::items<CaseWhen>(choice->args)) {
      if (const OpExpr* test = IVM_AS(OpExpr, branch->expr)) result.push_back(test->opno);
    }
  }
  return result;
}

// Collects the collations of the COLLATE clauses and of the parameters in an expression.
void add_collations(Node* node, std::set<Oid>& collations) {
  if (const CollateExpr* clause = IVM_AS(CollateExpr, node)) collations.insert(clause->collOid);
  if (const Param* param = IVM_AS(Param, node);
      param && param->paramkind == PARAM_EXTERN && param->paramcollid != InvalidOid)
    collations.insert(param->paramcollid);
  pg::any_child(node, [&](Node* child) { return add_collations(child, collations), false; });
}

}  // namespace

bool involves_user_object(Node* node) {
  switch (nodeTag(node)) {
    case T_CoerceToDomain:
    case T_CoerceViaIO:
    case T_ArrayCoerceExpr:
    case T_RelabelType:
    case T_Param:
      return !built_in(pg::call(exprType, node));
    case T_Const:
      // These print the names of roles, and a view outlasts a change to those.
      if (const Oid type = pg::call(exprType, node);
          type == ACLITEMOID || type == ACLITEMARRAYOID || type == REGROLEARRAYOID)
        return true;
      return !built_in(pg::call(exprType, node));
    default:
      return !std::ranges::all_of(operators_of(node), built_in) || !built_in(function_of(node));
  }
}

// Records a correction if release 0.1 chose a wrong operator for this node. It parsed the printed text, and so took the
// unprinted operators from pg_catalog. For a row comparison it took them all from the schema of the first.
void Context::note_unprinted_operators(Node* node) {
  std::set<Oid> schemas;
  if (!IsA(node, RowCompareExpr)) schemas.insert(PG_CATALOG_NAMESPACE);
  for (const Oid op : IsA(node, RowCompareExpr) ? operators_of(node) : unprinted_operators(node))
    schemas.insert(schema_of_operator(op));
  if (schemas.size() > 1) definition.corrections.insert("unprinted operators");
}

// Only the first call has work to do, because its query is the outermost one and contains the others.
void Context::note_collations(const Query& query) {
  if (!named_collations_) add_collations(pg::node(&query), named_collations_.emplace());
}

bool Context::collations_compete(Node* expression) {
  std::set<Oid> collations;
  if (names_collations()) add_collations(expression, collations);
  if (collations.size() < 2) return false;
  // Release 0.1 chose a wrong collation only for COLLATE "default". With any other it raised an error.
  if (named_collations_->contains(DEFAULT_COLLATION_OID)) definition.corrections.insert("explicit collations");
  return true;
}

// Equal expressions get the same number, since later stages recognise them by their SQL.
size_t Context::carry(Node* expression, const std::string& text) {
  for (auto [known, end] = carried_.equal_range(text); known != end; ++known) {
    if (pg::same(known->second.first, expression)) return known->second.second;
  }
  carried_.emplace(text, std::pair(expression, definition.carried.size()));
  const void* stored = with_stable_calls(expression, rules_);
  definition.carried.emplace_back(pg::call(nodeToString, stored));
  return definition.carried.size() - 1;
}

}  // namespace ivm::frontend
