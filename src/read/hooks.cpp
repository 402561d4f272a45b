// These hooks see every statement, so until they meet a view they stay plain C: no destructors, no exceptions.
#include "read/hooks.hpp"

#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "maintain/deferred.hpp"
#include "maintain/wake.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "query/execution.hpp"
#include "read/copy.hpp"
#include "read/internal.hpp"
#include "read/own_delta.hpp"
#include "read/paths.hpp"
#include "read/scan.hpp"
#include "read/takeover.hpp"

extern "C" {
#include "optimizer/plancat.h"
}

namespace ivm::read {

namespace {

planner_hook_type next_planner = nullptr;
get_relation_info_hook_type next_relation_info = nullptr;
set_rel_pathlist_hook_type next_pathlist = nullptr;
ExecutorStart_hook_type next_start = nullptr;

// The state of AnswerFromQueries and of ConcurrentRefresh.
bool answering_from_queries = false;
Oid being_refreshed = InvalidOid;

// The views whose stored rows are not what a statement must see. Each maps to the pending delta to add to those rows,
// or to null if the view's query must be run instead.
using Bypassed = std::map<Oid, const bytea*>;

// The views that the current planning must bypass. It is null if no copy of the statement was kept for planning again.
const Bypassed* bypassed = nullptr;
const Bypassed kNone;

// A cursor option marks the second planning of a statement, and to_bypass holds the views for it. The option is needed
// because other extensions' planner hooks may run first, and may plan statements of their own.
constexpr int kPlanAgain = query::kPlanStoredRows >> 1;
const Bypassed* to_bypass = nullptr;

bool is_view(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_MATVIEW &&
         pg::entry([&] { return catalog::is_incremental(entry->relid); });
}

// A set-returning SQL function may be inlined, and bring a view with it.
bool may_read_view(Node* node, void* /*context*/) {
  if (node == nullptr) return false;
  if (const RangeTblEntry* entry = IVM_AS(RangeTblEntry, node)) {
    if (entry->rtekind != RTE_FUNCTION) return is_view(entry);
    const FuncExpr* call = IVM_AS(FuncExpr, linitial_node(RangeTblFunction, entry->functions)->funcexpr);
    return call != nullptr && call->funcid >= FirstNormalObjectId;
  }
  Query* query = IVM_AS(Query, node);
  if (query == nullptr) return expression_tree_walker(node, IVM_CALLBACK(bool, may_read_view), nullptr);
  if (query->hasSubLinks || query->cteList != NIL)
    return query_tree_walker(query, IVM_CALLBACK(bool, may_read_view), nullptr, QTW_EXAMINE_RTES_BEFORE);
  for (int i = 0; i < list_length(query->rtable); ++i) {
    auto* entry = list_nth_node(RangeTblEntry, query->rtable, i);
    if (may_read_view(pg::node(entry), nullptr) ||
        (entry->rtekind == RTE_SUBQUERY && may_read_view(pg::node(entry->subquery), nullptr)))
      return true;
  }
  return false;
}

PlannedStmt* plan_with(const Bypassed* views, Query* query, const char* text, int options, ParamListInfo parameters) {
  const Bypassed* const outer = std::exchange(bypassed, views);
  PlannedStmt* result = nullptr;
  PG_TRY();
  { result = (next_planner != nullptr ? next_planner : standard_planner)(query, text, options, parameters); }
  PG_FINALLY();
  { bypassed = outer; }
  PG_END_TRY();
  return result;
}

// The planner hook. If the statement may read a view, it keeps a copy of the query, so that start() can plan it again.
// The copy is stored in the plan, in the `subquery` field of the view's range table entry, which a relation does not
// use.
PlannedStmt* plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  if (const int own = options & (kPlanAgain | query::kPlanStoredRows); own != 0)
    return plan_with(own == kPlanAgain ? to_bypass : &kNone, query, text, options & ~own, parameters);
  if (!may_read_view(pg::node(query), nullptr)) return plan_with(nullptr, query, text, options, parameters);
  auto* copy = static_cast<Query*>(copyObjectImpl(query));
  PlannedStmt* result = plan_with(&kNone, query, text, options, parameters);
  for (int i = 0; i < list_length(result->rtable) && copy != nullptr; ++i) {
    auto* entry = list_nth_node(RangeTblEntry, result->rtable, i);
    if (is_view(entry)) entry->subquery = std::exchange(copy, nullptr);
  }
  return result;
}

// Until the commit, a bypassed view's rows may violate a unique index, so the planner must treat the index as
// deferrable.
void describe_relation(PlannerInfo* root, Oid oid, bool with_children, RelOptInfo* relation) {
  if (next_relation_info != nullptr) next_relation_info(root, oid, with_children, relation);
  if (bypassed == nullptr || !bypassed->contains(oid)) return;
  for (int i = 0; i < list_length(relation->indexlist); ++i)
    list_nth_node(IndexOptInfo, relation->indexlist, i)->immediate = false;
}

void add_paths(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  if (next_pathlist != nullptr) next_pathlist(root, relation, number, entry);
  // A relation that the planner has proved empty has lost the conditions that make it so.
  if (!is_view(entry) || IS_DUMMY_REL(relation)) return;
  // Without a copy, as when this library loads in the middle of planning, the choice is left to the scan.
  if (bypassed == nullptr) return replace_paths(root, relation, {.from_definition = false});
  if (const auto found = bypassed->find(entry->relid); found != bypassed->end())
    replace_paths(root, relation, {.from_definition = found->second == nullptr, .delta = found->second});
}

// This looks at locks and not at the captured changes, because a write whose triggers have yet to fire is not captured
// yet.
bool written_by_this_transaction(Oid oid) {
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny())) return false;
  if (IsParallelWorker()) return true;  // it cannot see its leader's locks
  const catalog::ViewPtr view = catalog::load_view(oid);
  return std::any_of(view->upstream.begin(), view->upstream.end(), [](Oid relation) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
    return pg::holds_lock(&tag, RowExclusiveLock);
  });
}

// Whether this transaction may have caught the view up beyond its own snapshot. Catching up changes the latest rows, so
// an older snapshot would see the new rows beside the ones that they replace.
bool caught_up_past_snapshot(Oid view) {
  if (!IsolationUsesXactSnapshot() || !TransactionIdIsValid(GetTopTransactionIdIfAny())) return false;
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, view);
  return IsParallelWorker() || pg::holds_lock(&tag, RowExclusiveLock);
}

void start_next(QueryDesc* statement, int flags) {
  (next_start != nullptr ? next_start : standard_ExecutorStart)(statement, flags);
}

void start_with_views(QueryDesc* statement, const Query* copy, int flags) {
  // A commit can suspend a view on which this transaction already has its lock.
  pg::call(AcceptInvalidationMessages);
  const bool runs = (flags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA)) == 0;
  std::map<Oid, rows::Delta> views;
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(statement->plannedstmt->rtable)) {
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_MATVIEW) continue;
    const Oid view = entry->relid;
    const bool bypass = !views.contains(view) && must_bypass(view, statement->snapshot);
    if (runs) catalog::refuse_if_suspended(view);
    if (!bypass) continue;
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    const auto delta = runs && only_reads(*statement->plannedstmt) && !answering_from_queries &&
                               !refreshed_after(view, statement->snapshot)
                           ? own_delta(view, statement->snapshot)
                           : std::nullopt;
    if (delta && !*delta) continue;
    views[view] = delta.value_or(nullptr);
  }
  // The caller's memory context may last for many executions, so the new plan gets a context that ends with this one.
  MemoryContext memory = nullptr;
  if (!views.empty()) {
    memory = pg::call([] { return AllocSetContextCreate(CurrentMemoryContext, "ivm plan", ALLOCSET_DEFAULT_SIZES); });
    const pg::Use own(memory);
    const int options = (flags & EXEC_FLAG_BACKWARD) != 0 ? CURSOR_OPT_SCROLL : 0;
    Bypassed packed;
    for (const auto& [view, delta] : views) packed[view] = delta ? pack_delta(*delta) : nullptr;
    const pg::Override<const Bypassed*> request(to_bypass, &packed);
    statement->plannedstmt = pg::call(planner, pg::copy(copy), statement->sourceText, options | kPlanAgain, nullptr);
  }
  pg::call(start_next, statement, flags);
  if (memory != nullptr) MemoryContextSetParent(memory, statement->estate->es_query_cxt);
}

void start(QueryDesc* statement, int flags) {
  const List* entries = statement->plannedstmt->rtable;
  // REFRESH CONCURRENTLY compares the stored rows with new ones.
  for (int i = 0; i < list_length(entries) && !MatViewIncrementalMaintenanceIsEnabled(); ++i) {
    const auto* entry = list_nth_node(RangeTblEntry, entries, i);
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_MATVIEW || entry->subquery == nullptr) continue;
    return pg::entry([&] { start_with_views(statement, entry->subquery, flags); });
  }
  start_next(statement, flags);
}

}  // namespace

bool must_bypass(Oid view, Snapshot snapshot) {
  if (view == being_refreshed || !catalog::is_incremental(view)) return false;
  if (planner_hook != plan || next_planner != nullptr) refuse_if_taken_over(view);
  if (!catalog::is_populated(view)) return false;
  if (answering_from_queries) return true;
  maintain::wake_worker_if_needed();
  if (catalog::is_deferred(view)) return caught_up_past_snapshot(view) || refreshed_after(view, snapshot);
  return (!pg::kViewsTakePredicateLocks && IsolationIsSerializable()) || written_by_this_transaction(view) ||
         refreshed_after(view, snapshot);
}

// Even under READ COMMITTED the snapshot can be older than a refresh: COPY, EXECUTE and a STABLE function take theirs
// before they lock the view.
bool refreshed_after(Oid view, Snapshot snapshot) {
  if (snapshot == nullptr) return false;
  if (catalog::is_deferred(view) ? maintain::is_postponed(view) : catalog::is_outdated_for(view, snapshot)) return true;
  return pg::call([&] {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(view));
    if (row == nullptr) elog(ERROR, "cache lookup failed for relation %u", view);
    const TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
    bool later = TransactionIdIsNormal(writer) && XidInMVCCSnapshot(writer, snapshot);
    // This transaction's own change to the pg_class row may hide an earlier one by a transaction that the snapshot does
    // not see. That cannot happen if each command has a new snapshot.
    if (TransactionIdIsCurrentTransactionId(writer))
      later = (later && IsolationUsesXactSnapshot()) || HeapTupleHeaderGetCmin(row->t_data) >= snapshot->curcid;
    ReleaseSysCache(row);
    return later;
  });
}

AnswerFromQueries::AnswerFromQueries() : active_(answering_from_queries, true) {}

ConcurrentRefresh::ConcurrentRefresh(Oid view) : view_(being_refreshed, view) {}

void install_hooks() {
  next_planner = std::exchange(planner_hook, plan);
  next_relation_info = std::exchange(get_relation_info_hook, describe_relation);
  next_pathlist = std::exchange(set_rel_pathlist_hook, add_paths);
  next_start = std::exchange(ExecutorStart_hook, start);
  install_copy_hooks();
  guard_internal_relations();
}

}  // namespace ivm::read
