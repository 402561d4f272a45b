#include "query/probe_paths.hpp"

#include <algorithm>

#include "pg/nodes.hpp"

namespace ivm::query {
namespace {

using Paths = std::vector<Path*>;

// The paths that a bitmap scan, or a node of its bitmap, is made of.
Paths bitmap_parts(Path* path) {
  if (const auto* scan = IVM_AS(BitmapHeapPath, path)) return {scan->bitmapqual};
  if (const auto* all = IVM_AS(BitmapAndPath, path)) return pg::items<Path>(all->bitmapquals);
  if (const auto* any = IVM_AS(BitmapOrPath, path)) return pg::items<Path>(any->bitmapquals);
  return {};
}

bool any_index_condition(const IndexPath& path, const std::function<bool(Node*)>& wanted) {
  return std::ranges::any_of(pg::items<IndexClause>(path.indexclauses),
                             [&](const IndexClause* own) { return pg::any_node(own->rinfo->clause, wanted); });
}

// Whether the index conditions take a value from another relation, or from an enclosing query.
bool is_probe(Path* path) {
  const auto* scan = IVM_AS(IndexPath, path);
  if (scan == nullptr) return std::ranges::any_of(bitmap_parts(path), is_probe);
  return path->param_info != nullptr || any_index_condition(*scan, [](Node* node) {
           return IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXEC;
         });
}

// Whether no plain index scan can do the same, as for an OR or a GIN index.
bool needs_bitmap(Path* path) {
  const auto* scan = IVM_AS(IndexPath, path);
  if (scan == nullptr) return IsA(path, BitmapOrPath) || std::ranges::any_of(bitmap_parts(path), needs_bitmap);
  return !scan->indexinfo->amhasgettuple ||
         (!scan->indexinfo->amsearcharray &&
          any_index_condition(*scan, [](Node* node) { return IsA(node, ScalarArrayOpExpr); }));
}

// Other bitmap scans stay off, because a plain index scan can run without the executor, and marks dead entries.
Paths needed_bitmap_scans(PlannerInfo* root, RelOptInfo* relation) {
  const auto has_or = [](const List* conditions) {
    return std::ranges::any_of(pg::items<RestrictInfo>(conditions),
                               [](const RestrictInfo* own) { return own->orclause != nullptr; });
  };
  const auto is_btree = [](const IndexOptInfo* index) { return index->relam == BTREE_AM_OID; };
  if (!has_or(relation->joininfo) && !has_or(relation->baserestrictinfo) &&
      std::ranges::all_of(pg::items<IndexOptInfo>(relation->indexlist), is_btree))
    return {};
  const pg::Override<List*> apart(relation->pathlist, NIL);
  const pg::Override<bool> bitmaps(enable_bitmapscan, true), plain(enable_indexscan, false);
  pg::call(create_index_paths, root, relation);
  Paths paths = pg::items<Path>(relation->pathlist);
  std::erase_if(paths, [](Path* path) { return !IsA(path, BitmapHeapPath) || !needs_bitmap(path); });
  return paths;
}

// Whether the path probes a B-tree by one inequality alone, and so reads half of it on average.
bool is_half_open(Path* path) {
  const auto* scan = IVM_AS(IndexPath, path);
  if (scan == nullptr || scan->indexinfo->relam != BTREE_AM_OID || list_length(scan->indexclauses) != 1) return false;
  const OpExpr* op = IVM_AS(OpExpr, pg::node(linitial_node(IndexClause, scan->indexclauses)->rinfo->clause));
  return op != nullptr && is_probe(path) &&
         pg::call(get_op_opfamily_strategy, op->opno, scan->indexinfo->opfamily[0]) != BTEqualStrategyNumber;
}

// The server may have dropped these for a half-open probe, such as `a.id < b.id` on a primary key, which looks cheap
// because it reads the table in order.
Paths narrower_probes(PlannerInfo* root, RelOptInfo* relation, const Paths& paths) {
  List* others = pg::call(list_copy, static_cast<const List*>(relation->indexlist));
  for (Path* path : paths) {
    if (is_half_open(path))
      others = pg::call(list_delete_ptr, others, static_cast<void*>(castNode(IndexPath, path)->indexinfo));
  }
  if (others == NIL || list_length(others) == list_length(relation->indexlist)) return {};
  const pg::Override<List*> apart(relation->pathlist, NIL), indexes(relation->indexlist, others);
  pg::call(create_index_paths, root, relation);
  Paths result = pg::items<Path>(relation->pathlist);
  std::erase_if(result, [](Path* path) { return !IsA(path, IndexPath) || !is_probe(path) || is_half_open(path); });
  return result;
}

// A probe that takes values from two relations looks dearer than one of the same index that ignores one of them. The
// server expects as few repetitions, and so as little caching, as the smaller relation has rows.
void favour_more_conditions(const Paths& paths) {
  constexpr double kShare = 0.9;
  for (Path* path : paths) {
    const auto* scan = IVM_AS(IndexPath, path);
    for (Path* rival : scan != nullptr ? paths : Paths()) {
      const auto* other = IVM_AS(IndexPath, rival);
      if (other == nullptr || other->indexinfo != scan->indexinfo || rival->param_info == nullptr ||
          list_length(other->indexclauses) >= list_length(scan->indexclauses) ||
          !pg::call(bms_is_subset, PATH_REQ_OUTER(rival), PATH_REQ_OUTER(path)))
        continue;
      path->total_cost = std::min(path->total_cost, kShare * rival->total_cost);
      path->startup_cost = std::min(path->startup_cost, path->total_cost);
    }
  }
}

bool gives_wanted_order(const PlannerInfo& root, const Path& path) {
  return path.pathkeys != NIL && root.query_pathkeys != NIL && linitial(path.pathkeys) == linitial(root.query_pathkeys);
}

// Whether the path is a sequential scan, or reads all of an index for an order that only a merge join could use.
bool reads_everything(const PlannerInfo& root, Path* path) {
  const auto* scan = IVM_AS(IndexPath, path);
  if (scan == nullptr) return path->pathtype == T_SeqScan;
  return scan->indexclauses == NIL && scan->indexinfo->indpred == NIL && !gives_wanted_order(root, *path);
}

// The path remains the better one where a probe is expected to find a large part of a large table.
void handicap(Path& path, Cost fixed) {
  constexpr double kGrowth = 10;
  path.startup_cost += fixed;
  path.total_cost = kGrowth * path.total_cost + fixed;
}

}  // namespace

void prefer_probes(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry& entry) {
  constexpr Cost kFilteredRows = 1e4, kAllRows = 1e6;
  if (entry.rtekind != RTE_RELATION || entry.inh || relation->pathlist == NIL) return;
  Paths paths = pg::items<Path>(relation->pathlist);
  // Another extension's path may be the only right way to read its table.
  const auto is_ordinary = [](const Path* path) {
    return IsA(path, IndexPath) || IsA(path, BitmapHeapPath) || path->pathtype == T_SeqScan;
  };
  if (!std::ranges::all_of(paths, is_ordinary)) return;
  std::erase_if(paths, [&](Path* path) { return IsA(path, BitmapHeapPath) || reads_everything(*root, path); });
  std::ranges::copy(needed_bitmap_scans(root, relation), std::back_inserter(paths));

  const Paths narrower = narrower_probes(root, relation, paths);
  paths.insert(paths.end(), narrower.begin(), narrower.end());

  favour_more_conditions(paths);

  const bool can_probe = std::ranges::any_of(paths, is_probe);
  for (Path* path : paths) {
    const bool stops_early = root->tuple_fraction > 0 && gives_wanted_order(*root, *path);
    const bool is_worse = is_probe(path) ? !narrower.empty() && is_half_open(path) : can_probe;
    if (is_worse && !stops_early) handicap(*path, kFilteredRows);
  }
  // A scan that cannot be avoided gets its true cost. That of a disabled scan would dwarf the rest of the plan, and the
  // planner takes costs within 1% of each other for equal.
  const pg::Override<bool> sequential(enable_seqscan, true);
  Path* whole = pg::call(create_seqscan_path, root, relation, relation->lateral_relids, 0);
  if (!paths.empty()) handicap(*whole, kAllRows);
  paths.push_back(whole);
  relation->pathlist = NIL;
  for (Path* path : paths) pg::call(add_path, relation, path);
}

}  // namespace ivm::query
