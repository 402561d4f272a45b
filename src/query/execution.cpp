#include "query/execution.hpp"

#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "monitor/progress.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/receiver.hpp"
#include "query/arguments.hpp"
#include "query/index_lookup.hpp"

extern "C" {
#include "optimizer/planmain.h"
}

namespace ivm::query {
namespace {

// Other extensions' hooks may expect debug_query_string to be set. It is not in the worker, or during a commit in the
// extended query protocol, so this sets it for a scope.
class CurrentStatement : pg::Override<const char*> {
 public:
  explicit CurrentStatement(const std::string& sql)
      : Override(debug_query_string, debug_query_string != nullptr ? debug_query_string : sql.c_str()) {}
};

void visit_tree(const Plan* node, pg::Callback<void(const Plan&)> visit);

void visit_trees(const List* nodes, pg::Callback<void(const Plan&)> visit) {
  for (const Plan* node : pg::items<Plan>(nodes)) visit_tree(node, visit);
}

void visit_tree(const Plan* node, pg::Callback<void(const Plan&)> visit) {
  if (node == nullptr) return;
  visit(*node);
  if (IsA(node, Append)) visit_trees(reinterpret_cast<const Append*>(node)->appendplans, visit);
  if (IsA(node, MergeAppend)) visit_trees(reinterpret_cast<const MergeAppend*>(node)->mergeplans, visit);
  if (IsA(node, SubqueryScan)) visit_tree(reinterpret_cast<const SubqueryScan*>(node)->subplan, visit);
  visit_tree(node->lefttree, visit);
  visit_tree(node->righttree, visit);
}

bool has_custom_node(const PlannedStmt& statement) {
  bool found = false;
  for_each_node(statement, [&](const Plan& node) {
    found |= IsA(&node, CustomScan) && reinterpret_cast<const CustomScan&>(node).methods != &kOverlayMethods;
  });
  return found;
}

// Refuses a plan that reads the log tables or another view's backing tables. A function that the planner has inlined
// can bring any relation into the plan.
void refuse_internal_tables(const catalog::View& view, const PlannedStmt& statement) {
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(statement.rtable)) {
    const Oid oid = entry->relid;
    if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_MATVIEW || catalog::is_incremental(oid)) continue;
    const auto is_it = [&](const auto& backing) { return backing.second.table == oid; };
    if (view.stores && std::ranges::any_of(view.stores->backing_tables, is_it)) continue;
    if (!catalog::is_backing_table(oid) && !log::is_log_table(oid)) continue;
    pg::raise(
        ERRCODE_INSUFFICIENT_PRIVILEGE,
        "permission denied for " + pg::relation_label(oid) + ", which holds the extension's own state",
        "A function in the view's query reads it. Make that function read a table or an incremental view instead.");
  }
}

// The plan goes only to the server log, never to the client, as do the row counts of steps.
void log_plan(QueryDesc* query) {
  ExplainState* explain = NewExplainState();
  explain->analyze = explain->timing = true;
  ExplainBeginOutput(explain);
  ExplainPrintPlan(explain, query);
  elog(LOG_SERVER_ONLY, "ivm: plan:\n%s", explain->str->data);
}

}  // namespace

void for_each_node(const PlannedStmt& statement, pg::Callback<void(const Plan&)> visit) {
  visit_tree(statement.planTree, visit);
  visit_trees(statement.subplans, visit);
}

PlannedStmt* plan_query(const catalog::View& view, Query* analyzed, const Label& label, Workload workload,
                        ParamListInfo clock) {
  Query* query = linitial_node(Query, pg::call(QueryRewrite, analyzed));
  // Only a run in the executor is counted. With an ID here, pg_stat_statements would count the planning too.
  query->queryId = 0;
  const bool probing = workload == Workload::kProbes;
  const CurrentStatement current(label.text);
  const DeltaStatistics statistics(view.plan, probing);
  // The writer's own planner settings must not shape a plan that later writes reuse.
  const pg::Override<bool> sequential(enable_seqscan, !probing), bitmaps(enable_bitmapscan, !probing),
      index_only(enable_indexonlyscan, !probing), memoize(enable_memoize, !probing), indexes(enable_indexscan, true),
      loops(enable_nestloop, workload != Workload::kSample), hashing(enable_hashjoin, true);
  // A merge join walks an index from its start, and even to cost one the planner reads the ends of indexes.
  const pg::Override<bool> merging(enable_mergejoin, enable_mergejoin && !probing);
  const pg::Override<double> random(random_page_cost, std::min(random_page_cost, 1.5));
  const pg::Override<int> from_limit(from_collapse_limit, 64), join_limit(join_collapse_limit, 64);
  const int options = kPlanStoredRows | (workload == Workload::kWholeView ? CURSOR_OPT_PARALLEL_OK : 0);
  PlannedStmt* result = pg::call(planner, query, label.text.c_str(), options, clock);
  refuse_internal_tables(view, *result);
  // JIT compilation pays only for long queries, and the cost penalty of a disabled scan makes a short query look long.
  if (probing || workload == Workload::kSample) result->jitFlags = 0;
  return result;
}

void execute_plan(const PlannedStmt& statement, const Label& label, Arguments arguments, ParamListInfo clock,
                  rows::Consumer consume) {
  const pg::Arena memory;
  const pg::Use own(memory);
  const CurrentStatement current(label.text);
  PlannedStmt planned = statement;
  planned.queryId = label.query_id();
  // Under SERIALIZABLE, parallel workers would take predicate locks of their own. Without parallel mode the whole plan
  // runs in this process.
  planned.parallelModeNeeded &= !IsolationIsSerializable() && !IsInParallelMode();
  // Another extension's node may hide the scans beneath it, or read the named relations in a way of its own.
  const bool copied = has_custom_node(planned);
  const ArgumentStores stores(arguments, copied);
  const auto pass_on = [&](TupleTableSlot* slot) {
    monitor::BuildProgress::count_row();
    consume({slot->tts_values, slot->tts_isnull}, DatumGetInt64(slot->tts_values[slot->tts_nvalid - 1]));
  };
  pg::Receiver receiver(pass_on);
  const bool logged = logs_plans();
  QueryDesc* query = pg::call([&] {
    QueryDesc* started = CreateQueryDesc(&planned, label.text.c_str(), GetActiveSnapshot(), InvalidSnapshot, &receiver,
                                         clock, stores.environment(), logged ? INSTRUMENT_TIMER : 0);
    // This flag lets the query read backing tables, also those that release 0.1 has left unpopulated.
    ExecutorStart(started, EXEC_FLAG_WITH_NO_DATA);
    return started;
  });
  const ArgumentScans scans(*query, copied ? Arguments() : arguments);
  IndexLookups lookups(*query);
  pg::call([&] {
    pg::run_executor(query);
    ExecutorFinish(query);
    lookups.close();
    if (logged) log_plan(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
  });
}

}  // namespace ivm::query
