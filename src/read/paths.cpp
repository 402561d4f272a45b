#include "read/paths.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "read/pushdown.hpp"
#include "read/scan.hpp"

extern "C" {
#include "optimizer/joininfo.h"
}

namespace ivm::read {
namespace {

// The costs are set so that the planner scans the view once for each join key if it expects at most this many keys.
constexpr double kMostKeys = 100;

// Only the system columns that the statement itself names count. A row mark also reads ctid, but any number that finds
// the row again will do for that.
SystemColumns system_columns_of(PlannerInfo* root, const RelOptInfo& relation) {
  RangeTblEntry* entry = planner_rt_fetch(relation.relid, root);
  const auto reads = [&](int column) {
    return bms_is_member(column - FirstLowInvalidHeapAttributeNumber, pg::selected_columns(root->parse, entry));
  };
  if (entry->tablesample != nullptr || reads(SelfItemPointerAttributeNumber)) return SystemColumns::kCtid;
  const bool header = reads(MinTransactionIdAttributeNumber) || reads(MaxTransactionIdAttributeNumber) ||
                      reads(MinCommandIdAttributeNumber) || reads(MaxCommandIdAttributeNumber);
  return header ? SystemColumns::kTransactions : SystemColumns::kNone;
}

Plan* create_plan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* outputs, List* clauses,
                  List* /*children*/) {
  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = outputs;
  plan->scan.plan.qual = extract_actual_clauses(clauses, false);
  plan->scan.scanrelid = relation->relid;
  plan->custom_private = path->custom_private;
  if (const TableSampleClause* sample = planner_rt_fetch(relation->relid, root)->tablesample)
    plan->custom_exprs = lappend(NIL, copyObjectImpl(sample));
  plan->methods = &kScanMethods;
  return &plan->scan.plan;
}

Path* make_path(PlannerInfo* root, RelOptInfo* relation, Relids outer, Cost cost, ScanOptions options) {
  static const CustomPathMethods methods{kScanMethods.CustomName, create_plan, nullptr};
  CustomPath* custom = makeNode(CustomPath);
  Path& path = custom->path;
  path.pathtype = T_CustomScan;
  path.parent = relation;
  path.pathtarget = relation->reltarget;
  path.param_info = get_baserel_parampathinfo(root, relation, outer);
  path.rows = path.param_info != nullptr ? path.param_info->ppi_rows : relation->rows;
  path.startup_cost = path.total_cost = cost;
  custom->custom_private = options.to_list();
  custom->methods = &methods;
  return &path;
}

bool has_join_key(const Path& path) {
  for (int i = 0; i < list_length(path.param_info->ppi_clauses); ++i) {
    Node* clause = pg::node(list_nth_node(RestrictInfo, path.param_info->ppi_clauses, i)->clause);
    if (pg::entry([&] { return is_join_key(clause, path.parent->relid); })) return true;
  }
  return false;
}

}  // namespace

bool allows_overlay(PlannerInfo* root, const RelOptInfo& relation) {
  RangeTblEntry* entry = planner_rt_fetch(relation.relid, root);
  for (const PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
    const CmdType kind = level->parse->commandType;
    if ((kind != CMD_SELECT && kind != CMD_INSERT) || level->parse->hasModifyingCTE || level->rowMarks != NIL)
      return false;
  }
  const int first = bms_next_member(pg::selected_columns(root->parse, entry), -1);
  return entry->tablesample == nullptr && (first < 0 || first + FirstLowInvalidHeapAttributeNumber >= 0);
}

void replace_paths(PlannerInfo* root, RelOptInfo* relation, ScanOptions options) {
  const Cost whole = kCostOfPlanning * kMostKeys + static_cast<double>(relation->pages) * seq_page_cost +
                     relation->tuples * cpu_tuple_cost;
  options.system_columns = system_columns_of(root, *relation);
  relation->pathlist = relation->partial_pathlist = NIL;
  relation->consider_parallel = false;
  add_path(relation, make_path(root, relation, relation->lateral_relids, whole, options));
  if (relation->reloptkind != RELOPT_BASEREL || root->rowMarks != NIL || options.system_columns == SystemColumns::kCtid)
    return;
  for (int i = 1; i < root->simple_rel_array_size; ++i) {
    RelOptInfo* other = root->simple_rel_array[i];
    if (other == nullptr || other == relation || other->reloptkind != RELOPT_BASEREL ||
        bms_is_member(i, relation->lateral_referencers) || !have_relevant_joinclause(root, relation, other)) {
      continue;
    }
    Path* keyed =
        make_path(root, relation, bms_union(other->relids, relation->lateral_relids), whole / kMostKeys, options);
    if (has_join_key(*keyed)) add_path(relation, keyed);
  }
}

}  // namespace ivm::read
