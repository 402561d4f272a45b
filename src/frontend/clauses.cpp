// Checks the functions that a query's clauses call without any expression node: the comparisons of sorting and
// grouping, the offsets of window frames, and the casts of set operations.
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

// The first key that is not compared by the default equality of its type, or null. The parser gives a key another
// equality if the query also sorts by it with an operator of another class: `GROUP BY x ORDER BY x USING <<<`.
const SortGroupClause* key_with_other_equality(const List* keys, List* targets) {
  for (SortGroupClause* key : pg::items<SortGroupClause>(keys)) {
    if (key->eqop != pg::call(lookup_type_cache, type_of_key(key, targets), TYPECACHE_EQ_OPR)->eq_opr) return key;
  }
  return nullptr;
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

bool uses_default_equality(const List* keys, List* targets) {
  return key_with_other_equality(keys, targets) == nullptr;
}

// A sort calls the comparison function of the operator's B-tree family, and not the operator, so both are checked.
void Context::admit_sort_operator(Oid op) {
  if (built_in(op)) return;
  const std::string place = std::string("the operator ") + pg::call(get_opname, op);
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
      if (!built_in(function)) admit_indirect("the operator class of type " + type_label(part), {function});
    }
  }
}

void Context::admit_keys(const List* keys, List* targets) {
  for (SortGroupClause* key : pg::items<SortGroupClause>(keys)) {
    // The sort operator goes first, so that a refusal names the one in ORDER BY ... USING.
    admit_sort_operator(key->sortop);
    admit_sort_operator(key->eqop);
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
      const ViaRoute via(*this, "the cast from " + type_label(own[i]) + " to " + type_label(common[i]));
      admit_tree(pg::call([&] {
        Node* value = pg::node(makeNullConst(own[i], -1, InvalidOid));
        return coerce_to_common_type(nullptr, value, common[i], "UNION");
      }));
    }
  }
}

void Context::admit_clauses(const Query& query) {
  note_collations(query);
  std::vector<std::pair<std::string, const List*>> groupings{{"GROUP BY", query.groupClause},
                                                             {"DISTINCT", query.distinctClause}};
  admit_keys(query.sortClause, query.targetList);
  for (const WindowClause* window : pg::items<WindowClause>(query.windowClause)) {
    groupings.emplace_back("PARTITION BY", window->partitionClause);
    admit_keys(window->orderClause, query.targetList);
    admit_indirect("the frame of a window", {window->startInRangeFunc, window->endInRangeFunc});
  }
  for (const auto& [clause, keys] : groupings) {
    admit_keys(keys, query.targetList);
    const SortGroupClause* key = key_with_other_equality(keys, query.targetList);
    if (key == nullptr) continue;
    const char* op = pg::call(get_opname, key->sortop != InvalidOid ? key->sortop : key->eqop);
    note_refusal(clause + " on a key whose equality comes from ORDER BY ... USING " + op,
                 "Move the " + clause +
                     " into a subquery, and sort its result. To compare by another type's equality, cast the key.");
  }
  admit_set_operation(query, query.setOperations);
  // Functions such as jsonb_to_record read their columns from text.
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(query.rtable)) {
    for (const RangeTblFunction* function : pg::items<RangeTblFunction>(entry->functions)) {
      if (!IsA(function->funcexpr, FuncExpr) || !built_in(function_of(function->funcexpr))) continue;
      const pg::Override<Node*> admitting(admitting_, function->funcexpr);
      for (const Oid type : pg::oids(function->funccoltypes)) admit_parsing(type);
    }
  }
}

}  // namespace ivm::frontend
