// What the clauses of a query call without an expression: comparisons, frame bounds, and the casts of set operations.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_amop.h"
}

namespace ivm::frontend {
namespace {

Oid type_of_key(SortGroupClause* key, List* targets) {
  return pg::call([&] { return exprType(get_sortgroupclause_expr(key, targets)); });
}

std::vector<Oid> column_types(const Query& query, Node* operand) {
  if (const SetOperationStmt* nested = IVM_AS(SetOperationStmt, operand)) return pg::oids(nested->colTypes);
  std::vector<Oid> types;
  const Query* leaf = rt_fetch(castNode(RangeTblRef, operand)->rtindex, query.rtable)->subquery;
  for (const TargetEntry* target : pg::items<TargetEntry>(leaf->targetList)) {
    if (!target->resjunk) types.push_back(pg::call(exprType, pg::node(target->expr)));
  }
  return types;
}

}  // namespace

// A key takes its equality from `ORDER BY key USING operator`, if the query has that.
bool groups_as_usual(const List* keys, List* targets) {
  return std::ranges::all_of(pg::items<SortGroupClause>(keys), [&](SortGroupClause* key) {
    return key->eqop == pg::call(lookup_type_cache, type_of_key(key, targets), TYPECACHE_EQ_OPR)->eq_opr;
  });
}

// Sorting and hashing call the support function of the operator's family, and not the operator.
void Context::admit_support(Oid op) {
  if (built_in(op)) return;
  const std::string place = "the operator " + pg::operator_sql(op);
  admit_indirect(place, {pg::call(get_opcode, op)});
  const auto read = [&](HeapTuple tuple, TupleDesc) {
    const auto& member = pg::form<FormData_pg_amop>(tuple);
    if (member.amopmethod != BTREE_AM_OID) return;
    admit_indirect(place, {pg::call(get_opfamily_proc, member.amopfamily, member.amoplefttype, member.amoprighttype,
                                    int16{BTORDER_PROC})});
  };
  pg::scan_catalog(AccessMethodOperatorRelationId, AccessMethodOperatorIndexId, {{Anum_pg_amop_amopopr, op}}, read);
}

void Context::admit_ordering(Oid type) {
  if (!ordered_.insert(type).second) return;
  for (const Oid part : pg::types_within(type)) {
    if (built_in(part)) continue;
    const TypeCacheEntry* entry = pg::call(lookup_type_cache, part, TYPECACHE_CMP_PROC | TYPECACHE_HASH_PROC);
    for (const Oid function : {entry->cmp_proc, entry->hash_proc}) {
      if (!built_in(function)) admit_indirect("the operator class of type " + pg::type_sql(part), {function});
    }
  }
}

void Context::admit_keys(const List* keys, List* targets) {
  for (SortGroupClause* key : pg::items<SortGroupClause>(keys)) {
    admit_support(key->eqop);
    admit_support(key->sortop);
    admit_ordering(type_of_key(key, targets));
  }
}

void Context::admit_set_operation(const Query& query, Node* tree) {
  const SetOperationStmt* operation = IVM_AS(SetOperationStmt, tree);
  if (operation == nullptr) return;
  pg::call(check_stack_depth);
  const std::vector<Oid> common = pg::oids(operation->colTypes);
  for (const Oid type : operation->groupClauses != NIL ? common : std::vector<Oid>()) admit_ordering(type);
  for (Node* operand : {operation->larg, operation->rarg}) {
    admit_set_operation(query, operand);
    const std::vector<Oid> own = column_types(query, operand);
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i] == common.at(i)) continue;
      const Indirectly indirectly(*this, "the cast from " + pg::type_sql(own[i]) + " to " + pg::type_sql(common[i]));
      admit_tree(pg::call([&] {
        Node* value = pg::node(makeNullConst(own[i], -1, InvalidOid));
        return coerce_to_common_type(nullptr, value, common[i], "UNION");
      }));
    }
  }
}

void Context::admit_clauses(const Query& query) {
  note_collations(query);
  std::vector<const List*> groupings{query.groupClause, query.distinctClause};
  admit_keys(query.sortClause, query.targetList);
  for (const WindowClause* window : pg::items<WindowClause>(query.windowClause)) {
    groupings.push_back(window->partitionClause);
    admit_keys(window->orderClause, query.targetList);
    admit_indirect("the frame of a window", {window->startInRangeFunc, window->endInRangeFunc});
  }
  for (const List* keys : groupings) {
    admit_keys(keys, query.targetList);
    if (groups_as_usual(keys, query.targetList)) continue;
    note_refusal("a grouping by the equality of an operator in ORDER BY ... USING",
                 "Group in a subquery, and sort its result. To group by another type's equality, cast the key.");
  }
  admit_set_operation(query, query.setOperations);
  // Functions such as jsonb_to_record read their columns from text.
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(query.rtable)) {
    for (const RangeTblFunction* function : pg::items<RangeTblFunction>(entry->functions)) {
      if (!IsA(function->funcexpr, FuncExpr) || !built_in(function_of(function->funcexpr))) continue;
      for (const Oid type : pg::oids(function->funccoltypes)) admit_parsing(type);
    }
  }
}

}  // namespace ivm::frontend
