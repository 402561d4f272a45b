// The executor works on its own copy of a table's triggers. There the capture trigger is given a WHEN condition that
// records the row and says no, so no event is queued and no row is fetched again. Rows that take another way (COPY,
// routing to a partition, replication) still fire the trigger.
#include "capture/shortcut.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"

namespace ivm::capture {

namespace {

ExecutorStart_hook_type next_start = nullptr;

struct Condition {
  ExprState state;
  ResultRelInfo* target;
  EState* executor;
  bool has_updated, idle;
};

bool only_capture_sees_updates(const TriggerDesc& all) {
  const auto count = std::count_if(all.triggers, all.triggers + all.numtriggers, [](const Trigger& trigger) {
    return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_UPDATE(trigger.tgtype);
  });
  return count == 1 && !all.trig_update_old_table && !all.trig_update_new_table;
}

// Returns whether the statement's other updates need no capture, because it sets no column that is read.
bool record(Condition& condition, TupleTableSlot* removed, TupleTableSlot* added) {
  return pg::entry([&] {
    Routes& routes = Routes::of_written(RelationGetRelid(condition.target->ri_RelationDesc));
    return !routes.record(removed, added, false) && removed != nullptr && added != nullptr &&
           !std::exchange(condition.has_updated, true) && only_capture_sees_updates(*condition.target->ri_TrigDesc) &&
           !routes.reads_any(pg::call(ExecGetAllUpdatedCols, condition.target, condition.executor));
  });
}

Datum on_trigger(ExprState* state, ExprContext* context, bool* null) {
  auto& condition = *reinterpret_cast<Condition*>(state);
  if (record(condition, context->ecxt_innertuple, context->ecxt_outertuple))
    condition.target->ri_TrigDesc->trig_update_after_row = false;
  *null = false;
  return BoolGetDatum(false);
}

Datum on_check(ExprState* state, ExprContext* context, bool* null) {
  auto& condition = *reinterpret_cast<Condition*>(state);
  condition.idle = condition.idle || record(condition, condition.target->ri_oldTupleSlot, context->ecxt_scantuple);
  *null = false;
  return BoolGetDatum(true);
}

ExprState* make_condition(ResultRelInfo* target, EState* executor, ExprStateEvalFunc function) {
  auto* condition = static_cast<Condition*>(MemoryContextAllocZero(executor->es_query_cxt, sizeof(Condition)));
  condition->state.type = T_ExprState;
  condition->state.flags = EEO_FLAG_IS_QUAL;
  condition->state.evalfunc = function;
  condition->target = target;
  condition->executor = executor;
  return &condition->state;
}

// A trigger makes the server fetch the old row once more, although a plain UPDATE still has it. A check option is
// evaluated at the same moment and does not. Rows that move between partitions would pass for updates there.
bool can_check(const QueryDesc& statement, const ResultRelInfo& target) {
  const auto* top = IVM_AS(ModifyTableState, statement.planstate);
  return top != nullptr && top->operation == CMD_UPDATE && top->mt_nrels == 1 && top->resultRelInfo == &target &&
         !target.ri_RelationDesc->rd_rel->relispartition && target.ri_WithCheckOptions == NIL &&
         only_capture_sees_updates(*target.ri_TrigDesc);
}

void add_check(ResultRelInfo* target, EState* executor) {
  MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
  WithCheckOption* option = makeNode(WithCheckOption);
  option->kind = WCO_VIEW_CHECK;
  target->ri_WithCheckOptions = lappend(NIL, option);
  target->ri_WithCheckOptionExprs = lappend(NIL, make_condition(target, executor, on_check));
  target->ri_TrigDesc->trig_update_after_row = false;
  MemoryContextSwitchTo(previous);
}

bool is_row_capture(const Trigger& trigger) {
  static Oid function = InvalidOid;
  if (!TRIGGER_FOR_ROW(trigger.tgtype) || !catalog::is_capture_trigger(trigger)) return false;
  if (trigger.tgfoid != function) function = pg::entry([] { return catalog::own_function("capture"); });
  return trigger.tgfoid == function;
}

void divert(const QueryDesc& statement, ResultRelInfo* target) {
  if (target->ri_TrigDesc == nullptr || target->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION) return;
  for (int i = 0; i < target->ri_TrigDesc->numtriggers; ++i) {
    Trigger& trigger = target->ri_TrigDesc->triggers[i];
    if (!is_row_capture(trigger)) continue;
    if (trigger.tgenabled == TRIGGER_FIRES_ALWAYS && can_check(statement, *target))
      return add_check(target, statement.estate);
    trigger.tgqual = const_cast<char*>("");
    target->ri_TrigWhenExprs[i] = make_condition(target, statement.estate, on_trigger);
  }
}

// It sees every statement, so it stays plain C.
void start(QueryDesc* statement, int flags) {
  (next_start != nullptr ? next_start : standard_ExecutorStart)(statement, flags);
  if (!pg::config().inline_capture) return;
  const List* targets = statement->estate->es_opened_result_relations;
  for (int i = 0; i < list_length(targets); ++i) divert(*statement, static_cast<ResultRelInfo*>(list_nth(targets, i)));
}

}  // namespace

void install_shortcut() { next_start = std::exchange(ExecutorStart_hook, start); }

}  // namespace ivm::capture
