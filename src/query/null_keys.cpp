#include "query/null_keys.hpp"

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace ivm::query {
namespace {

bool requires_null(const RestrictInfo* condition) {
  const NullTest* test = IVM_AS(NullTest, condition->clause);
  return test != nullptr && test->nulltesttype == IS_NULL && !test->argisrow;
}

// The scan of one index under the relation's own conditions, if it has any. The relation's list may lack it, because
// without an order it was no better than another.
const IndexPath* unordered_scan(PlannerInfo* root, RelOptInfo* relation, IndexOptInfo* index) {
  const pg::Override<List*> paths(relation->pathlist, NIL), partial_paths(relation->partial_pathlist, NIL),
      indexes(relation->indexlist, pg::call(lappend, NIL, static_cast<void*>(index)));
  const pg::Override<bool> bitmaps(enable_bitmapscan, false);
  pg::call(create_index_paths, root, relation);
  for (Path* path : pg::items<Path>(relation->pathlist)) {
    if (IsA(path, IndexPath) && path->param_info == nullptr) return castNode(IndexPath, path);
  }
  return nullptr;
}

// The positions of the columns that the scan requires to be NULL. A scan for an array of values need not keep the
// index's order, so it counts as having none.
std::set<int> null_columns(const IndexPath& scan) {
  std::set<int> result;
  for (const IndexClause* clause : pg::items<IndexClause>(scan.indexclauses)) {
    if (IsA(clause->rinfo->clause, ScalarArrayOpExpr)) return {};
    if (requires_null(clause->rinfo)) result.insert(clause->indexcol);
  }
  return result;
}

// A copy of the index in which each of those columns repeats the sort key of the next. The server then derives from it
// the order of the remaining columns, since it drops a repeated key. The copy is fit for nothing else.
IndexOptInfo* without_columns(const IndexOptInfo& index, const std::set<int>& columns) {
  auto* copy = pg::allocate<IndexOptInfo>();
  *copy = index;
  const auto skip = [&]<class T>(T*& values) {
    T* own = pg::allocate<T>(index.nkeycolumns);
    for (int i = index.nkeycolumns - 1; i >= 0; --i)
      own[i] = columns.contains(i) && i + 1 < index.nkeycolumns ? own[i + 1] : values[i];
    values = own;
  };
  skip(copy->sortopfamily);
  skip(copy->opcintype);
  skip(copy->indexcollations);
  skip(copy->reverse_sort);
  skip(copy->nulls_first);
  ListCell* expressions = index.indextlist->elements;
  skip(expressions);
  copy->indextlist = NIL;
  for (int i = 0; i < index.nkeycolumns; ++i)
    copy->indextlist = pg::call(lappend, copy->indextlist, expressions[i].ptr_value);
  return copy;
}

}  // namespace

void add_null_key_paths(PlannerInfo* root, RelOptInfo* relation) {
  if (root->query_pathkeys == NIL || relation->indexlist == NIL ||
      std::ranges::none_of(pg::items<RestrictInfo>(relation->baserestrictinfo), requires_null))
    return;
  // Another extension's path may be the only right way to read its table, and an Append stands for children or no rows.
  const auto is_scan = [](const Path* path) {
    return IsA(path, IndexPath) || IsA(path, BitmapHeapPath) || path->pathtype == T_SeqScan;
  };
  if (!std::ranges::all_of(pg::items<Path>(relation->pathlist), is_scan)) return;
  for (IndexOptInfo* index : pg::items<IndexOptInfo>(relation->indexlist)) {
    const IndexPath* scan = index->relam == BTREE_AM_OID ? unordered_scan(root, relation, index) : nullptr;
    const std::set<int> columns = scan != nullptr ? null_columns(*scan) : std::set<int>();
    if (columns.empty()) continue;
    IndexOptInfo* remaining = without_columns(*index, columns);
    for (const ScanDirection direction : {ForwardScanDirection, BackwardScanDirection}) {
      pg::call([&] {
        List* order = truncate_useless_pathkeys(root, relation, build_index_pathkeys(root, remaining, direction));
        if (order == NIL) return;
        IndexPath* ordered = create_index_path(root, index, scan->indexclauses, NIL, NIL, order, direction,
                                               scan->path.pathtype == T_IndexOnlyScan, nullptr, 1, false);
        add_path(relation, &ordered->path);
      });
    }
  }
}

}  // namespace ivm::query
