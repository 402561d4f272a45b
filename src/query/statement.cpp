#include "query/statement.hpp"

#include "pg/catalog.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "query/arguments.hpp"
#include "query/clock.hpp"
#include "query/direct.hpp"
#include "query/execution.hpp"
#include "query/pruning.hpp"

extern "C" {
#include "partitioning/partdesc.h"
}

namespace ivm::query {
namespace {

constexpr size_t kMaxPlans = 24, kManyTables = 64;

// lock_timeout is the only way to make the planner and the executor give up on a lock.
void with_lock_waits(Context& context, pg::Callback<void()> work) {
  if (context.lock_waits == LockWaits::kWait) return work();
  try {
    const pg::WithSettings timeout(pg::Settings{{"lock_timeout", "5ms"}});
    work();
    // If the timeout fired just as the lock was granted, its error is still pending. Raise it here.
    pg::check_interrupts();
  } catch (const pg::Error&) {
    context.failed = true;
    throw;
  }
}

// The tables that a plan reads from end to end.
std::set<Oid> scanned_in_full(const PlannedStmt& statement) {
  std::set<Oid> found;
  for_each_node(statement, [&](const Plan& node) {
    const bool whole_index = IsA(&node, IndexScan) && reinterpret_cast<const IndexScan&>(node).indexqual == NIL;
    if (IsA(&node, SeqScan) || whole_index)
      found.insert(rt_fetch(reinterpret_cast<const Scan&>(node).scanrelid, statement.rtable)->relid);
  });
  return found;
}

// Whether the active snapshot predates a DETACH PARTITION CONCURRENTLY that is in progress. The planner then includes
// the partition. Such a plan is wrong for later snapshots, and no invalidation will say so, so it must not be reused.
bool shows_detached_partition(const RangeTblEntry& entry) {
  if (entry.relkind != RELKIND_PARTITIONED_TABLE) return false;
  const pg::Table parent(entry.relid, AccessShareLock);
  return pg::call([&] {
    const PartitionDesc all = RelationGetPartitionDesc(parent, false);
    const int count = all->nparts;
    return all->detached_exist && RelationGetPartitionDesc(parent, true)->nparts == count;
  });
}

}  // namespace

struct Statement::Prepared {
  pg::Arena memory{CacheMemoryContext};
  PlannedStmt* statement = nullptr;
  uint64 generation = 0;
  bool reusable = true, reads_clock = false;
  std::vector<Oid> tables;
  // A scan that was chosen because its table was small is reconsidered when the table has doubled.
  std::vector<std::pair<Oid, BlockNumber>> full_scans;
  std::unique_ptr<DirectPlan> direct;

  // It outlasts the invalidations that have left the view as it was, unless they were of a table that it reads.
  bool is_current(const catalog::View& view) {
    if (generation == view.generation) return true;
    const auto was_invalidated = [&](Oid table) { return view.invalidated_since(table, generation); };
    if (view.is_stale() || std::ranges::any_of(pg::oids(statement->relationOids), was_invalidated)) return false;
    generation = view.generation;
    return true;
  }

  bool lock_and_check(const catalog::View& view) {
    if (!reusable || !is_current(view)) return false;
    for (const Oid table : tables) pg::call(LockRelationOid, table, AccessShareLock);
    return is_current(view) && std::all_of(full_scans.begin(), full_scans.end(), [](const auto& scan) {
             return pg::blocks_of(scan.first, NoLock) <= 2 * scan.second + 1;
           });
  }
};

Statement::Statement(const catalog::View& view, std::string sql, rows::ShapePtr result, std::optional<int> step)
    : view_(view), sql_(std::move(sql)), result_(std::move(result)), step_(step) {}
Statement::Statement(Statement&&) noexcept = default;
Statement::~Statement() = default;

void Statement::forget_plans() { plans_.clear(); }

const Label& Statement::label() { return label_ ? *label_ : label_.emplace(view_, step_, sql_); }

ParamListInfo Statement::clock_for(const Query& query, const Context& context) const {
  return view_.plan.clock != plan::kConstant && reads_clock(query) ? clock_parameters(view_, context) : nullptr;
}

Statement::Prepared& Statement::prepared(const Context& context, Arguments arguments) {
  Prepared& plain = prepared(context, arguments, {});
  if (context.overlays.empty()) return plain;
  std::set<Oid> overlaid;
  std::ranges::copy_if(plain.tables, std::inserter(overlaid, overlaid.end()),
                       [&](Oid table) { return context.overlays.contains(table); });
  return overlaid.empty() ? plain : prepared(context, arguments, overlaid);
}

Statement::Prepared& Statement::prepared(const Context& context, Arguments arguments, const std::set<Oid>& overlaid) {
  // A small change uses an index wherever there is one, even on a table that is small today.
  const bool probing = !arguments.empty() && !context.is_batch(arguments);
  std::string classes(probing ? "p" : "b");
  for (const rows::Delta& argument : arguments)
    classes += static_cast<char>(argument ? size_class(argument->size()) : 0);
  for (const Oid table : overlaid) classes += " " + std::to_string(table);
  if (const auto known = plans_.find(classes); known != plans_.end() && known->second->lock_and_check(view_))
    return *known->second;

  auto fresh = std::make_unique<Prepared>();
  {
    const pg::Arena scratch;
    const pg::Use temporary(scratch);
    fresh->generation = view_.generation;
    const Workload whole = context.avoids_loops ? Workload::kSample : Workload::kWholeView;
    const Workload workload = probing ? Workload::kProbes : arguments.empty() ? whole : Workload::kBatch;
    Query* query = analyze(environment_of(arguments));
    ParamListInfo clock = clock_for(*query, context);
    fresh->reads_clock = clock != nullptr;
    const PlanOverlays overlays(overlaid);
    const PlannedStmt* planned = plan_query(view_, query, label(), workload, clock);
    const pg::Use lasting(fresh->memory);
    fresh->statement = pg::copy(planned);
    fresh->direct = DirectPlan::compile(fresh->statement);
  }
  const List* entries = fresh->statement->rtable;
  for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(entries)) {
    if (entry->rtekind != RTE_RELATION) continue;
    fresh->tables.push_back(entry->relid);
    if (shows_detached_partition(*entry)) fresh->reusable = false;
  }
  for (const Oid table : scanned_in_full(*fresh->statement))
    fresh->full_scans.emplace_back(table, pg::blocks_of(table, NoLock));
  if (plans_.size() >= kMaxPlans) plans_.clear();
  return *(plans_[classes] = std::move(fresh));
}

bool Statement::may_be_pruned() const { return view_.upstream.size() >= kManyTables; }

// Planning for a table costs about eight times as much as starting a scan of it. So planning anew pays only if it
// leaves at most one table in eight.
bool Statement::run_pruned(const Context& context, Arguments arguments, rows::Consumer consume) {
  constexpr size_t kLeastGain = 8;
  if (!may_be_pruned() || tables_.value_or(kManyTables) < kManyTables || arguments.empty() ||
      context.is_batch(arguments) || !context.overlays.empty())
    return false;
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  Query* query = analyze(environment_of(arguments));
  if (!tables_) tables_ = tables_in(*query);
  const std::string constants = *tables_ >= kManyTables ? insert_constants(*query, arguments) : "";
  if (constants.empty() || ineffective_.contains(constants)) return false;
  ParamListInfo clock = clock_for(*query, context);
  const PlannedStmt* planned = plan_query(view_, query, label(), Workload::kProbes, clock);
  const std::vector<RangeTblEntry*> entries = pg::items<RangeTblEntry>(planned->rtable);
  const auto is_table = [](const RangeTblEntry* entry) { return entry->rtekind == RTE_RELATION; };
  if (kLeastGain * std::count_if(entries.begin(), entries.end(), is_table) > *tables_) ineffective_.insert(constants);
  const pg::Untracked untracked;
  execute_plan(*planned, label(), arguments, clock, consume);
  return true;
}

void Statement::run(Context& context, Arguments arguments, rows::Consumer consume) {
  with_lock_waits(context, [&] {
    if (run_pruned(context, arguments, consume)) return;
    const Prepared& plan = prepared(context, arguments);
    std::optional<pg::Untracked> untracked;
    if (!plan.tables.empty()) untracked.emplace();
    std::optional<pg::Arena> memory;
    ParamListInfo clock = nullptr;
    if (plan.reads_clock) {
      const pg::Use own(memory.emplace());
      clock = clock_parameters(view_, context);
    }
    if (plan.direct && pg::config().direct_evaluation && !logs_plans())
      return plan.direct->run(arguments, clock, consume);
    const UseOverlays overlays(context.overlays);
    execute_plan(*plan.statement, label(), arguments, clock, consume);
  });
}

rows::Delta Statement::collect(Context& context, Arguments arguments) {
  const rows::Delta result = no_rows();
  run(context, arguments, [&](rows::Row row, int64 weight) { result->put(row, weight); });
  return rows::or_null(result);
}

const Plan& Statement::top_node(Context& context, Arguments arguments) {
  const Plan* top = nullptr;
  with_lock_waits(context, [&] { top = prepared(context, arguments).statement->planTree; });
  return *top;
}

}  // namespace ivm::query
