// These hooks see every statement, so until they meet a view they stay plain C: no destructors, no exceptions.
#include "read/hooks.hpp"

#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/wake.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "query/execution.hpp"
#include "query/overlay.hpp"
#include "read/copy.hpp"
#include "read/internal.hpp"
#include "read/paths.hpp"
#include "read/pending.hpp"
#include "read/scan.hpp"
#include "read/second_plans.hpp"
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

// The views whose stored rows are not what a statement must see, each with the scan that makes up for that. No value
// stands for an overlay, where one is allowed.
using Bypassed = std::map<Oid, std::optional<ScanOptions>>;
// The views that the current planning must bypass. It is null if no copy of the statement was kept for planning again.
const Bypassed* bypassed = nullptr;
// Two empty sets. The second is for maintenance, whose scans get no overlay either.
const Bypassed kNone, kStoredRows;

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
    return plan_with(own == kPlanAgain ? to_bypass : &kStoredRows, query, text, options & ~own, parameters);
  if (!may_read_view(pg::node(query), nullptr)) return plan_with(nullptr, query, text, options, parameters);
  auto* copy = static_cast<Query*>(copyObjectImpl(query));
  PlannedStmt* result = plan_with(&kNone, query, text, options, parameters);
  for (int i = 0; i < list_length(result->rtable) && copy != nullptr; ++i) {
    auto* entry = list_nth_node(RangeTblEntry, result->rtable, i);
    if (is_view(entry)) entry->subquery = std::exchange(copy, nullptr);
  }
  return result;
}

bool wants_overlay(Oid view) {
  return bypassed == &kNone && pg::entry([&] {
           return catalog::is_incremental(view) && !catalog::is_deferred(view) && catalog::is_populated(view) &&
                  catalog::follows_clock(view) && catalog::load_view(view)->has_continuous_clock;
         });
}

// The rows that a reader must see may violate a unique index that the stored ones satisfy, so the planner must treat
// the index as deferrable.
void describe_relation(PlannerInfo* root, Oid oid, bool with_children, RelOptInfo* relation) {
  if (next_relation_info != nullptr) next_relation_info(root, oid, with_children, relation);
  if (bypassed == nullptr || !(bypassed->contains(oid) || query::plans_overlay(oid) || wants_overlay(oid))) return;
  for (int i = 0; i < list_length(relation->indexlist); ++i)
    list_nth_node(IndexOptInfo, relation->indexlist, i)->immediate = false;
}

void add_paths(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  if (next_pathlist != nullptr) next_pathlist(root, relation, number, entry);
  // A relation that the planner has proved empty has lost the conditions that make it so.
  if (!is_view(entry) || IS_DUMMY_REL(relation)) return;
  // Without a copy, as when this library loads in the middle of planning, the choice is left to the scan.
  if (bypassed == nullptr) return replace_paths(root, relation, {.from_definition = false});
  const auto found = bypassed->find(entry->relid);
  if (found != bypassed->end() && found->second) return replace_paths(root, relation, *found->second);
  if ((found != bypassed->end() || wants_overlay(entry->relid)) && allows_overlay(root, *relation))
    query::add_overlay_to_paths(root, relation);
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

// For each view of the statement whose stored rows are not right: what is pending, or no value to run its query.
using Corrections = std::map<Oid, std::optional<Pending>>;

Corrections corrections_for(const QueryDesc& statement, bool runs) {
  Corrections views;
  std::set<Oid> seen;
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(statement.plannedstmt->rtable)) {
    const Oid view = entry->relid;
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_MATVIEW || !seen.insert(view).second) continue;
    const bool bypass = must_bypass(view, statement.snapshot);
    if (runs) catalog::refuse_if_suspended(view);
    if (!bypass) continue;
    const bool usable = !answering_from_queries && !refreshed_after(view, statement.snapshot);
    const bool not_written = !catalog::is_deferred(view) && !written_by_this_transaction(view);
    // EXPLAIN shows the plan for the usual case, and computes nothing.
    if (!runs && usable && not_written && !IsolationIsSerializable()) continue;
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    std::optional<Pending> pending;
    if (runs && usable && (not_written || never_rechecks(*statement.plannedstmt)))
      pending = find_pending(view, statement.snapshot);
    if (!pending || !pending->empty()) views[view] = std::move(pending);
  }
  return views;
}

// The pending rows, if an overlay can take each view's and nothing else is needed.
std::optional<query::Overlays> as_overlays(const Corrections& views) {
  query::Overlays overlays;
  for (const auto& [view, pending] : views) {
    if (!pending || pending->clock || !query::can_overlay(*pending->rows)) return std::nullopt;
    overlays[view] = pending->rows;
  }
  return overlays;
}

bool has_overlays(const PlannedStmt& plan, const query::Overlays& overlays) {
  return std::ranges::all_of(overlays,
                             [&](const auto& own) { return query::is_overlaid(plan, own.first, own.second->size()); });
}

int cursor_options(int flags) { return (flags & EXEC_FLAG_BACKWARD) != 0 ? CURSOR_OPT_SCROLL : 0; }

PlannedStmt* plan_again(const QueryDesc& statement, const Query* copy, int flags, const Bypassed& scans) {
  const pg::Override<const Bypassed*> request(to_bypass, &scans);
  return pg::call(planner, pg::copy(copy), statement.sourceText, cursor_options(flags) | kPlanAgain, nullptr);
}

// Starts the statement with overlays, from its own plan or from a second one. Returns false if neither has them.
bool start_with_overlays(QueryDesc* statement, const Query* copy, int flags, const query::Overlays& overlays) {
  std::shared_ptr<const SecondPlan> second;
  if (!has_overlays(*statement->plannedstmt, overlays)) {
    if (!never_rechecks(*statement->plannedstmt)) return false;
    std::set<Oid> views;
    for (const auto& [view, rows] : overlays) views.insert(view);
    second = second_plan(*statement->plannedstmt, copy, views, cursor_options(flags), [&] {
      Bypassed scans;
      for (const Oid view : views) scans[view] = std::nullopt;
      return plan_again(*statement, copy, flags, scans);
    });
    if (!has_overlays(*second->statement, overlays)) return false;
    statement->plannedstmt = second->statement;
  }
  const query::UseOverlays use(overlays);
  pg::call(start_next, statement, flags);
  if (second) pg::keep_in(statement->estate->es_query_cxt, std::move(second));
  return true;
}

void start_with_views(QueryDesc* statement, const Query* copy, int flags) {
  // A commit can suspend a view on which this transaction already has its lock.
  pg::call(AcceptInvalidationMessages);
  const Corrections views =
      corrections_for(*statement, (flags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA)) == 0);
  if (const auto overlays = as_overlays(views); overlays && start_with_overlays(statement, copy, flags, *overlays))
    return;
  // The caller's memory context may last for many executions, so the new plan gets a context that ends with this one.
  MemoryContext memory =
      pg::call([] { return AllocSetContextCreate(CurrentMemoryContext, "ivm plan", ALLOCSET_DEFAULT_SIZES); });
  {
    const pg::Use own(memory);
    Bypassed scans;
    for (const auto& [view, pending] : views) scans[view] = ScanOptions::adding(pending);
    statement->plannedstmt = plan_again(*statement, copy, flags, scans);
  }
  pg::call(start_next, statement, flags);
  MemoryContextSetParent(memory, statement->estate->es_query_cxt);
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

bool must_bypass(Oid view, Snapshot snapshot) {
  if (view == being_refreshed || !catalog::is_incremental(view)) return false;
  if (planner_hook != plan || next_planner != nullptr) refuse_if_taken_over(view);
  if (!catalog::is_populated(view)) return false;
  if (answering_from_queries) return true;
  maintain::wake_worker_if_needed();
  if (catalog::is_deferred(view)) return caught_up_past_snapshot(view) || refreshed_after(view, snapshot);
  return (!pg::kViewsTakePredicateLocks && IsolationIsSerializable()) || written_by_this_transaction(view) ||
         catalog::follows_clock(view) || refreshed_after(view, snapshot) || maintain::has_deposits(view, snapshot);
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
