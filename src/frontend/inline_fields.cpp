// Moves the call in `SELECT (f(x)).* FROM t` into FROM. The parser has made one call for each field. In the select list
// each would be a copy of the body that collects all its rows in an array, and one changed row would replace them all.
#include "frontend/inline.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// The call, if the node selects a field from a set-returning one.
FuncExpr* call_under_field(Node* node) {
  const FieldSelect* field = IVM_AS(FieldSelect, node);
  FuncExpr* call = field != nullptr ? IVM_AS(FuncExpr, field->arg) : nullptr;
  return call != nullptr && call->funcretset ? call : nullptr;
}

// Whether the expression has a set-returning call other than those whose fields it selects from `only`. The first such
// call sets `only`.
bool has_other_set(Node* node, FuncExpr*& only) {
  if (IsA(node, Query)) return false;
  FuncExpr* call = call_under_field(node);
  if (call == nullptr)
    return pg::is_set_call(node) || pg::any_child(node, [&](Node* child) { return has_other_set(child, only); });
  if (only == nullptr) only = call;
  return !pg::same(call, only) || pg::call(expression_returns_set, pg::node(call->args));
}

Node* with_fields_from(Node* node, int entry) {
  if (IsA(node, Query)) return node;
  if (call_under_field(node) == nullptr)
    return pg::map_children(node, [&](Node* child) { return with_fields_from(child, entry); });
  const FieldSelect& field = *castNode(FieldSelect, node);
  return pg::node(
      pg::call(makeVar, entry, field.fieldnum, field.resulttype, field.resulttypmod, field.resultcollid, 0));
}

void append_to_from(Query* query, FuncExpr* call, TupleDesc fields) {
  RangeTblFunction* function = makeNode(RangeTblFunction);
  function->funcexpr = pg::node(call);
  function->funccolcount = fields->natts;
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_FUNCTION;
  entry->functions = lappend(NIL, function);
  entry->lateral = entry->inFromCl = true;
  entry->eref = makeAlias(get_func_name(call->funcid), NIL);
  for (int i = 0; i < fields->natts; ++i) {
    const FormData_pg_attribute& field = *TupleDescAttr(fields, i);
    entry->eref->colnames =
        lappend(entry->eref->colnames, makeString(pstrdup(field.attisdropped ? "" : NameStr(field.attname))));
  }
  query->rtable = lappend(query->rtable, entry);
  RangeTblRef* item = makeNode(RangeTblRef);
  item->rtindex = list_length(query->rtable);
  query->jointree->fromlist = lappend(query->jointree->fromlist, item);
}

}  // namespace

Query* with_fields_in_from(Query* query, const std::function<bool(FuncExpr*)>& wanted) {
  // FROM comes before grouping and windows, and WHERE may keep arguments from the function for which it would fail.
  // LIMIT and DISTINCT ON may depend on the order of its rows.
  if (!query->hasTargetSRFs || query->hasAggs || query->hasWindowFuncs || query->groupClause != NIL ||
      query->groupingSets != NIL || query->havingQual != nullptr || query->jointree->quals != nullptr ||
      query->limitCount != nullptr || query->limitOffset != nullptr || query->hasDistinctOn)
    return query;
  FuncExpr* call = nullptr;
  if (has_other_set(pg::node(query->targetList), call) || call == nullptr) return query;
  TupleDesc fields = nullptr;
  if (pg::call(get_expr_result_type, pg::node(call), nullptr, &fields) != TYPEFUNC_COMPOSITE || !wanted(call))
    return query;
  Query* result = pg::copy(query);
  pg::call(append_to_from, result, call, fields);
  result->targetList = castNode(List, with_fields_from(pg::node(result->targetList), list_length(result->rtable)));
  result->hasTargetSRFs = false;
  return result;
}

}  // namespace ivm::frontend
