// Plans the overlay scan. The server calls most of this, so it stays plain C: no destructors, no exceptions.
#include "query/overlay.hpp"

#include <algorithm>

#include "pg/nodes.hpp"
#include "query/execution.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
}

namespace ivm::query {
namespace {

const std::set<Oid>* tables_to_overlay = nullptr;
set_rel_pathlist_hook_type paths_before_overlay = nullptr;

// If `column = value` is a condition by which rows can be found through a hash, adds it to the plan's keys.
void add_hash_key(PlannerInfo* root, const OpExpr& test, Node* column, Node* value, CustomScan& plan, List*& keys) {
  const bool is_left = column == linitial(test.args);
  while (const auto* relabel = IVM_AS(RelabelType, column)) column = pg::node(relabel->arg);
  const Var* var = IVM_AS(Var, column);
  const auto own = static_cast<int>(plan.scan.scanrelid);
  std::array<Oid, 2> hashes{};
  if (var == nullptr || var->varno != own || var->varattno <= 0 || bms_is_member(own, pull_varnos(root, value)) ||
      contain_volatile_functions(value) || contain_subplans(value) || !op_strict(test.opno) ||
      !op_hashjoinable(test.opno, exprType(column)) || !get_op_hash_functions(test.opno, hashes.data(), &hashes[1]))
    return;
  List* key = lappend_oid(lappend_oid(NIL, var->varattno - 1), hashes[is_left ? 0 : 1]);
  keys = lappend(keys, lappend_oid(lappend_oid(key, test.inputcollid), hashes[is_left ? 1 : 0]));
  plan.custom_exprs = lappend(plan.custom_exprs, copyObjectImpl(value));
}

// The conditions move from the wrapped scan to the overlay, which must apply them to the added rows too, and must not
// apply them to the removed ones.
Plan* create_overlay_plan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* outputs, List* clauses,
                          List* children) {
  for (Plan* child = static_cast<Plan*>(linitial(children)); child != nullptr; child = child->lefttree)
    child->qual = NIL;
  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = outputs;
  plan->scan.plan.qual = extract_actual_clauses(clauses, false);
  plan->scan.scanrelid = relation->relid;
  plan->custom_plans = children;
  List* keys = NIL;
  for (int i = 0; i < list_length(plan->scan.plan.qual); ++i) {
    const OpExpr* test = IVM_AS(OpExpr, list_nth(plan->scan.plan.qual, i));
    for (int side = 0; test != nullptr && list_length(test->args) == 2 && side < 2; ++side)
      add_hash_key(root, *test, pg::node(list_nth(test->args, side)), pg::node(list_nth(test->args, 1 - side)), *plan,
                   keys);
  }
  plan->custom_private = lappend(lappend(NIL, path->custom_private), keys);
  plan->methods = &kOverlayMethods;
  return &plan->scan.plan;
}

PathTarget* all_columns(PlannerInfo* root, const RelOptInfo& relation) {
  PathTarget* target = create_empty_pathtarget();
  Relation table = relation_open(planner_rt_fetch(relation.relid, root)->relid, NoLock);
  for (int i = 0; i < table->rd_att->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(table->rd_att, i);
    Var* var = makeVar(static_cast<int>(relation.relid), column.attnum, column.atttypid, column.atttypmod,
                       column.attcollation, 0);
    add_column_to_pathtarget(target, &var->xpr, 0);
  }
  relation_close(table, NoLock);
  return set_pathtarget_cost_width(root, target);
}

// How to compare rows by a key of a path's order, or NIL if the key is not a plain column.
List* sort_key(const PathKey& key, const RelOptInfo& relation, const PathTarget& columns) {
#if PG_VERSION_NUM >= 180000
  const auto strategy =
      static_cast<int16>(key.pk_cmptype == COMPARE_LT ? BTLessStrategyNumber : BTGreaterStrategyNumber);
#else
  const auto strategy = static_cast<int16>(key.pk_strategy);
#endif
  for (int i = 0; i < list_length(columns.exprs); ++i) {
    const EquivalenceMember* member =
        find_ec_member_matching_expr(key.pk_eclass, static_cast<Expr*>(list_nth(columns.exprs, i)), relation.relids);
    if (member == nullptr) continue;
    const Oid op = get_opfamily_member(key.pk_opfamily, member->em_datatype, member->em_datatype, strategy);
    if (op == InvalidOid) return NIL;
    List* result = lappend_oid(lappend_oid(NIL, i), op);
    return lappend_oid(lappend_oid(result, key.pk_eclass->ec_collation), key.pk_nulls_first ? 1 : 0);
  }
  return NIL;
}

// A copy of a scan that returns whole rows, or null if it is not one of the server's own.
Path* with_all_columns(const Path* path, PathTarget* columns) {
  const size_t size = IsA(path, IndexPath)          ? sizeof(IndexPath)
                      : IsA(path, BitmapHeapPath)   ? sizeof(BitmapHeapPath)
                      : path->pathtype == T_SeqScan ? sizeof(Path)
                                                    : 0;
  if (size == 0) return nullptr;
  auto* copy = static_cast<Path*>(memcpy(palloc(size), path, size));
  copy->pathtarget = columns;
  if (copy->pathtype == T_IndexOnlyScan) copy->pathtype = T_IndexScan;
  return copy;
}

Path* overlay_path(RelOptInfo* relation, Path* child) {
  static const CustomPathMethods methods{kOverlayMethods.CustomName, create_overlay_plan, nullptr};
  CustomPath* custom = makeNode(CustomPath);
  Path& path = custom->path;
  path = *child;
  NodeSetTag(custom, T_CustomPath);
  path.pathtype = T_CustomScan;
  path.pathtarget = relation->reltarget;
  path.parallel_safe = false;
  path.total_cost += cpu_operator_cost * path.rows;
  for (int i = 0; i < list_length(child->pathkeys); ++i) {
    List* key = sort_key(*list_nth_node(PathKey, child->pathkeys, i), *relation, *child->pathtarget);
    if (key == NIL) break;
    custom->custom_private = lappend(custom->custom_private, key);
  }
  path.pathkeys = list_truncate(list_copy(child->pathkeys), list_length(custom->custom_private));
  custom->custom_paths = lappend(NIL, child);
  custom->methods = &methods;
  return &path;
}

void overlay_if_wanted(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  if (paths_before_overlay != nullptr) paths_before_overlay(root, relation, number, entry);
  if (entry->rtekind == RTE_RELATION && plans_overlay(entry->relid) && !IS_DUMMY_REL(relation))
    add_overlay_to_paths(root, relation);
}

}  // namespace

bool can_overlay(const PendingRows& rows) {
  // A backing table holds an anonymous record in a box.
  const rows::Shape& shape = *rows.shape();
  return rows.is_whole() && std::ranges::none_of(shape.all(), [&](size_t i) { return shape.codec(i).anonymous(); });
}

void add_overlay_to_paths(PlannerInfo* root, RelOptInfo* relation) {
  PathTarget* columns = all_columns(root, *relation);
  List* paths = std::exchange(relation->pathlist, NIL);
  relation->partial_pathlist = NIL;
  relation->consider_parallel = false;
  for (int i = 0; i < list_length(paths); ++i) {
    if (Path* child = with_all_columns(static_cast<Path*>(list_nth(paths, i)), columns))
      add_path(relation, overlay_path(relation, child));
  }
  // Another extension's path may have displaced all those that need no parameter.
  Path* whole = create_seqscan_path(root, relation, relation->lateral_relids, 0);
  add_path(relation, overlay_path(relation, with_all_columns(whole, columns)));
}

bool is_overlaid(const PlannedStmt& statement, Oid table, size_t pending_rows) {
  bool found = false, wrapped = true;
  const auto scans_table = [&](const Plan& node) {
    return rt_fetch(reinterpret_cast<const Scan&>(node).scanrelid, statement.rtable)->relid == table;
  };
  for_each_node(statement, [&](const Plan& node) {
    switch (nodeTag(&node)) {
      case T_SeqScan:
      case T_SampleScan:
      case T_IndexScan:
      case T_IndexOnlyScan:
      case T_BitmapHeapScan:
      case T_TidScan:
      case T_TidRangeScan:
        wrapped &= !scans_table(node);
        break;
      case T_CustomScan: {
        const auto& scan = reinterpret_cast<const CustomScan&>(node);
        wrapped &= scan.methods == &kOverlayMethods;
        if (!wrapped || !scans_table(node)) break;
        found = true;
        wrapped = pending_rows <= kFewPendingRows || scan.custom_exprs != NIL || bms_is_empty(node.extParam);
        break;
      }
      default:
        break;
    }
  });
  return found && wrapped;
}

bool plans_overlay(Oid table) { return tables_to_overlay != nullptr && tables_to_overlay->contains(table); }

// The hook is never removed, because that would also remove those of any library that was loaded after it.
PlanOverlays::PlanOverlays(const std::set<Oid>& tables) : tables_(tables_to_overlay, &tables) {
  static bool installed = false;
  if (!tables.empty() && !std::exchange(installed, true))
    paths_before_overlay = std::exchange(set_rel_pathlist_hook, overlay_if_wanted);
}

}  // namespace ivm::query
