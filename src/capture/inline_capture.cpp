// The executor works on its own copy of a table's triggers. In that copy we give the capture trigger a WHEN condition
// that records the row and returns false, so no event is queued and no row is fetched again. Rows that are written in
// another way (by COPY, by routing to a partition, or by replication) still fire the trigger.
#include "capture/inline_capture.hpp"

#include "capture/inline_deletes.hpp"
#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"

namespace ivm::capture {

namespace {

// It lasts for the session.
struct HookState {
  ExecutorStart_hook_type next_start = nullptr;
  Oid capture_function = InvalidOid;  // ivm.capture(), as it was last looked up
};
HookState hook_state;

// An expression whose evaluation records a row. It lasts for one statement, in the executor's memory.
struct Condition {
  ExprState state;  // must be first: the executor passes its address, which we cast back
  ResultRelInfo* target;
  EState* executor;
  bool columns_checked;  // record() has looked at the columns that the statement sets
  bool skips_capture;    // no view reads any of them
};

// Whether the table has no other row trigger for the event, which is TRIGGER_TYPE_UPDATE or TRIGGER_TYPE_DELETE.
bool only_capture_sees(int event, const TriggerDesc& all) {
  return std::count_if(all.triggers, all.triggers + all.numtriggers, [&](const Trigger& trigger) {
           return TRIGGER_FOR_ROW(trigger.tgtype) && (trigger.tgtype & event) != 0;
         }) == 1;
}

// Whether also no trigger needs an UPDATE's transition tables.
bool only_capture_sees_updates(const TriggerDesc& all) {
  return only_capture_sees(TRIGGER_TYPE_UPDATE, all) && !all.trig_update_old_table && !all.trig_update_new_table;
}

// Records a row. Returns true if the statement's remaining updates need no capture, because it sets no column that a
// view reads.
bool record(Condition& condition, TupleTableSlot* removed, TupleTableSlot* added) {
  return pg::entry([&] {
    Routes& routes = Routes::of_written(RelationGetRelid(condition.target->ri_RelationDesc));
    if (routes.record(removed, added, Routes::Caller::kExecutor) || removed == nullptr || added == nullptr)
      return false;
    return !std::exchange(condition.columns_checked, true) &&
           only_capture_sees_updates(*condition.target->ri_TrigDesc) &&
           !routes.reads_any(pg::call(ExecGetAllUpdatedCols, condition.target, condition.executor));
  });
}

// Evaluates the condition as the WHEN clause of the capture trigger.
Datum on_trigger(ExprState* state, ExprContext* context, bool* null) {
  auto& condition = *reinterpret_cast<Condition*>(state);
  if (record(condition, context->ecxt_innertuple, context->ecxt_outertuple))
    condition.target->ri_TrigDesc->trig_update_after_row = false;
  *null = false;
  return BoolGetDatum(false);
}

// Evaluates the condition as a check option, which always passes.
Datum on_check(ExprState* state, ExprContext* context, bool* null) {
  auto& condition = *reinterpret_cast<Condition*>(state);
  condition.skips_capture =
      condition.skips_capture || record(condition, condition.target->ri_oldTupleSlot, context->ecxt_scantuple);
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

// A row trigger makes the server fetch the old row again, although a plain UPDATE still has it. A WITH CHECK OPTION
// expression is evaluated at the same moment and needs no such fetch, so we use one where we can. We cannot for a
// partition, where a row that moves to another partition would look like an update.
bool can_use_check_option(const ResultRelInfo& target) {
  return !target.ri_RelationDesc->rd_rel->relispartition && target.ri_WithCheckOptions == NIL &&
         only_capture_sees_updates(*target.ri_TrigDesc);
}

void add_check_option(ResultRelInfo* target, EState* executor) {
  MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
  WithCheckOption* option = makeNode(WithCheckOption);
  option->kind = WCO_VIEW_CHECK;
  target->ri_WithCheckOptions = lappend(NIL, option);
  target->ri_WithCheckOptionExprs = lappend(NIL, make_condition(target, executor, on_check));
  target->ri_TrigDesc->trig_update_after_row = false;
  MemoryContextSwitchTo(previous);
}

bool is_row_capture(const Trigger& trigger) {
  Oid& function = hook_state.capture_function;
  if (!TRIGGER_FOR_ROW(trigger.tgtype) || !catalog::is_capture_trigger(trigger)) return false;
  if (trigger.tgfoid != function) function = pg::entry([] { return catalog::own_function("capture"); });
  return trigger.tgfoid == function;
}

void capture_inline(const QueryDesc& statement, ResultRelInfo* target) {
  if (target->ri_TrigDesc == nullptr || target->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION) return;
  for (int i = 0; i < target->ri_TrigDesc->numtriggers; ++i) {
    Trigger& trigger = target->ri_TrigDesc->triggers[i];
    if (!is_row_capture(trigger)) continue;
    auto* top = IVM_AS(ModifyTableState, statement.planstate);
    if (trigger.tgenabled == TRIGGER_FIRES_ALWAYS && top != nullptr && top->mt_nrels == 1 &&
        top->resultRelInfo == target) {
      if (top->operation == CMD_UPDATE && can_use_check_option(*target))
        return add_check_option(target, statement.estate);
      if (top->operation == CMD_DELETE && only_capture_sees(TRIGGER_TYPE_DELETE, *target->ri_TrigDesc) &&
          capture_deletes_inline(*top))
        return;
    }
    trigger.tgqual = const_cast<char*>("");
    target->ri_TrigWhenExprs[i] = make_condition(target, statement.estate, on_trigger);
  }
}

// This hook runs for every statement, so it avoids the cost of pg::entry and pg::call. It must own nothing that has a
// destructor.
void start(QueryDesc* statement, int flags) {
  (hook_state.next_start != nullptr ? hook_state.next_start : standard_ExecutorStart)(statement, flags);
  if (!pg::config().inline_capture) return;
  const List* targets = statement->estate->es_opened_result_relations;
  for (int i = 0; i < list_length(targets); ++i)
    capture_inline(*statement, static_cast<ResultRelInfo*>(list_nth(targets, i)));
}

}  // namespace

void install_inline_capture() { hook_state.next_start = std::exchange(ExecutorStart_hook, start); }

}  // namespace ivm::capture
