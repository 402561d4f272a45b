#include "maintain/statement.hpp"

#include "maintain/arguments.hpp"
#include "maintain/direct.hpp"
#include "maintain/progress.hpp"
#include "maintain/pruning.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"

extern "C" {
#include "optimizer/planmain.h"
}

namespace ivm::maintain {
namespace {

constexpr size_t kMaxPlans = 24;

bool planning = false;

PlannedStmt* plan(const catalog::View& view, Query* analyzed, const std::string& sql, bool probing, bool parallel) {
  Query* query = linitial_node(Query, pg::call(QueryRewrite, analyzed));
  const DeltaStatistics statistics(view.plan);
  const pg::Override<bool> flag(planning, true);
  // The writer's own choices must not decide a plan that later writes reuse.
  const pg::Override<bool> sequential(enable_seqscan, !probing), bitmaps(enable_bitmapscan, !probing),
      index_only(enable_indexonlyscan, !probing), memoize(enable_memoize, !probing), indexes(enable_indexscan, true),
      loops(enable_nestloop, true), hashing(enable_hashjoin, true);
  const pg::Override<double> random(random_page_cost, std::min(random_page_cost, 1.5));
  const pg::Override<int> from_limit(from_collapse_limit, 64), join_limit(join_collapse_limit, 64);
  PlannedStmt* result = pg::call(standard_planner, query, sql.c_str(), parallel ? CURSOR_OPT_PARALLEL_OK : 0, nullptr);
  // Compiling pays only for long queries, and the penalty of a disabled scan looks like one.
  if (probing) result->jitFlags = 0;
  return result;
}

// Finds the tables that a plan reads from end to end.
void find_full_scans(const Plan* node, std::set<Index>& found) {
  if (node == nullptr) return;
  const bool whole_index = IsA(node, IndexScan) && reinterpret_cast<const IndexScan*>(node)->indexqual == NIL;
  if (IsA(node, SeqScan) || whole_index) found.insert(reinterpret_cast<const Scan*>(node)->scanrelid);
  if (IsA(node, SubqueryScan)) find_full_scans(reinterpret_cast<const SubqueryScan*>(node)->subplan, found);
  if (IsA(node, Append)) {
    for (const Plan* branch : pg::items<Plan>(reinterpret_cast<const Append*>(node)->appendplans))
      find_full_scans(branch, found);
  }
  find_full_scans(node->lefttree, found);
  find_full_scans(node->righttree, found);
}

BlockNumber blocks_of(Oid table) {
  const pg::Table relation(table, NoLock);
  return pg::call(RelationGetNumberOfBlocksInFork, static_cast<Relation>(relation), MAIN_FORKNUM);
}

bool logs_plans() { return log_min_messages <= DEBUG2; }

// It goes to the server log alone, as a step's row count does.
void log_plan(QueryDesc* query) {
  ExplainState* explain = NewExplainState();
  explain->analyze = explain->timing = true;
  ExplainBeginOutput(explain);
  ExplainPrintPlan(explain, query);
  elog(LOG_SERVER_ONLY, "ivm: plan:\n%s", explain->str->data);
}

void execute(PlannedStmt* statement, const std::string& sql, Arguments arguments, size_t width, pg::Consumer consume) {
  const pg::Arena memory;
  const pg::Use own(memory);
  QueryEnvironment* environment = environment_of(arguments, pg::call(tuplestore_begin_heap, false, false, work_mem));
  QueryDesc* query = pg::call([&] {
    QueryDesc* started = CreateQueryDesc(statement, sql.c_str(), GetActiveSnapshot(), InvalidSnapshot, None_Receiver,
                                         nullptr, environment, logs_plans() ? INSTRUMENT_TIMER : 0);
    // Backing tables are marked unpopulated, which keeps everyone else out.
    standard_ExecutorStart(started, EXEC_FLAG_WITH_NO_DATA);
    return started;
  });
  const ArgumentScans scans(*query, arguments);
  // Workers would take predicate locks of their own. Without them the plan runs in this process.
  const bool parallel = statement->parallelModeNeeded && !IsolationIsSerializable() && !IsInParallelMode();
  query->estate->es_use_parallel_mode = parallel;
  if (parallel) pg::call(EnterParallelMode);
  pg::Arena scratch;
  const auto next = [&] {
    MemoryContextSwitchTo(query->estate->es_query_cxt);
    ResetPerTupleExprContext(query->estate);
    TupleTableSlot* slot = ExecProcNode(query->planstate);
    if (TupIsNull(slot)) return static_cast<TupleTableSlot*>(nullptr);
    slot_getallattrs(slot);
    MemoryContextSwitchTo(scratch);
    return slot;
  };
  while (const TupleTableSlot* slot = pg::call(next)) {
    BuildProgress::count_row();
    consume({slot->tts_values, slot->tts_isnull}, DatumGetInt64(slot->tts_values[width]));
    scratch.reset();
  }
  pg::call([&] {
    MemoryContextSwitchTo(memory);
    if (parallel) {
      ExecShutdownNode(query->planstate);
      ExitParallelMode();
    }
    standard_ExecutorFinish(query);
    if (query->instrument_options != 0) log_plan(query);
    standard_ExecutorEnd(query);
    FreeQueryDesc(query);
  });
}

}  // namespace

int batch_rows = 0;

bool is_batch(Arguments arguments) {
  return std::any_of(arguments.begin(), arguments.end(),
                     [](const Delta& delta) { return delta && delta->size() > batch_rows; });
}

bool planning_maintenance() { return planning; }

struct Statement::Prepared {
  pg::Arena memory{CacheMemoryContext};
  PlannedStmt* statement = nullptr;
  uint64 generation = 0;
  std::vector<Oid> tables;
  // A scan that was chosen because its table was small is reconsidered when the table has doubled.
  std::vector<std::pair<Oid, BlockNumber>> full_scans;
  std::unique_ptr<DirectPlan> direct;

  bool lock_and_check(const catalog::View& view) const {
    if (generation != view.generation) return false;
    for (const Oid table : tables) pg::call(LockRelationOid, table, AccessShareLock);
    return generation == view.generation && std::all_of(full_scans.begin(), full_scans.end(), [](const auto& scan) {
             return blocks_of(scan.first) <= 2 * scan.second + 1;
           });
  }
};

Statement::Statement(const catalog::View& view, std::string sql, pg::ShapePtr result)
    : view_(view), sql_(std::move(sql)), result_(std::move(result)) {}
Statement::Statement(Statement&&) noexcept = default;
Statement::~Statement() = default;

Statement::Prepared& Statement::prepared(Arguments arguments) {
  // A small change uses an index wherever there is one, even on a table that is small today.
  const bool probing = !arguments.empty() && !is_batch(arguments);
  std::string classes(probing ? "p" : "b");
  for (const Delta& argument : arguments) classes += static_cast<char>(argument ? size_class(argument->size()) : 0);
  if (const auto known = plans_.find(classes); known != plans_.end() && known->second->lock_and_check(view_))
    return *known->second;

  auto fresh = std::make_unique<Prepared>();
  {
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    fresh->generation = view_.generation;
    const PlannedStmt* planned = plan(view_, analyze(environment_of(arguments)), sql_, probing, arguments.empty());
    const pg::Use lasting(fresh->memory);
    fresh->statement = pg::copy(planned);
    fresh->direct = DirectPlan::compile(fresh->statement);
  }
  const List* entries = fresh->statement->rtable;
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(entries)) {
    if (entry->rtekind == RTE_RELATION) fresh->tables.push_back(entry->relid);
  }
  std::set<Index> scanned;
  find_full_scans(fresh->statement->planTree, scanned);
  for (const Plan* subplan : pg::items<Plan>(fresh->statement->subplans)) find_full_scans(subplan, scanned);
  for (const Index entry : scanned)
    fresh->full_scans.emplace_back(rt_fetch(entry, entries)->relid, blocks_of(rt_fetch(entry, entries)->relid));
  if (plans_.size() >= kMaxPlans) plans_.clear();
  return *(plans_[classes] = std::move(fresh));
}

// Planning costs about eight times as much for a table as starting a scan of it does.
bool Statement::run_pruned(Arguments arguments, pg::Consumer consume) {
  constexpr size_t kManyTables = 64, kLeastGain = 8;
  if (view_.upstream.size() < kManyTables || tables_.value_or(kManyTables) < kManyTables || arguments.empty() ||
      is_batch(arguments))
    return false;
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  Query* query = analyze(environment_of(arguments));
  if (!tables_) tables_ = tables_in(*query);
  const std::string constants = *tables_ >= kManyTables ? insert_constants(*query, arguments) : "";
  if (constants.empty() || futile_.contains(constants)) return false;
  PlannedStmt* planned = plan(view_, query, sql_, true, false);
  const std::vector<RangeTblEntry*> entries = pg::items<RangeTblEntry>(planned->rtable);
  const auto is_table = [](const RangeTblEntry* entry) { return entry->rtekind == RTE_RELATION; };
  if (kLeastGain * std::count_if(entries.begin(), entries.end(), is_table) > *tables_) futile_.insert(constants);
  const pg::Untracked untracked;
  execute(planned, sql_, arguments, result_->width(), consume);
  return true;
}

void Statement::run(Arguments arguments, pg::Consumer consume) {
  if (run_pruned(arguments, consume)) return;
  const Prepared& plan = prepared(arguments);
  std::optional<pg::Untracked> untracked;
  if (!plan.tables.empty()) untracked.emplace();
  if (plan.direct && direct_evaluation && !logs_plans()) return plan.direct->run(arguments, consume);
  execute(plan.statement, sql_, arguments, result_->width(), consume);
}

Delta Statement::collect(Arguments arguments) {
  const Delta result = no_rows();
  run(arguments, [&](pg::Row row, int64 weight) { result->put(row, weight); });
  return or_null(result);
}

double Statement::cost(Arguments arguments) { return prepared(arguments).statement->planTree->total_cost; }

}  // namespace ivm::maintain
