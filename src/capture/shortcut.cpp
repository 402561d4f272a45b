// The executor works on its own copy of a table's triggers. There the capture trigger is given a WHEN condition that
// records the row and says no, so no event is queued and no row is fetched again. Rows that take another way (COPY,
// routing to a partition, replication) still fire the trigger.
#include "capture/shortcut.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"

namespace ivm::capture {

bool inline_capture = true;

namespace {

ExecutorStart_hook_type next_start = nullptr;

struct Condition {
  ExprState state;
  ResultRelInfo* target;
  EState* executor;
  bool has_updated;
};

// If the statement sets no column that is read, and only capture looks at its updates, the server can skip them all.
void skip_unread_updates(const Condition& condition, const Routes& routes) {
  TriggerDesc& all = *condition.target->ri_TrigDesc;
  const auto count = std::count_if(all.triggers, all.triggers + all.numtriggers, [](const Trigger& trigger) {
    return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_UPDATE(trigger.tgtype);
  });
  if (count > 1 || all.trig_update_old_table || all.trig_update_new_table) return;
  if (!routes.reads_any(pg::call(ExecGetAllUpdatedCols, condition.target, condition.executor)))
    all.trig_update_after_row = false;
}

Datum record_row(ExprState* state, ExprContext* context, bool* null) {
  pg::entry([&] {
    auto& condition = *reinterpret_cast<Condition*>(state);
    TupleTableSlot *removed = context->ecxt_innertuple, *added = context->ecxt_outertuple;
    Routes& routes = Routes::of_written(RelationGetRelid(condition.target->ri_RelationDesc));
    if (!routes.record(removed, added, false) && removed != nullptr && added != nullptr &&
        !std::exchange(condition.has_updated, true)) {
      skip_unread_updates(condition, routes);
    }
  });
  *null = false;
  return BoolGetDatum(false);
}

bool is_row_capture(const Trigger& trigger) {
  static Oid function = InvalidOid;
  if (!TRIGGER_FOR_ROW(trigger.tgtype) || !catalog::is_capture_trigger(trigger)) return false;
  if (trigger.tgfoid != function) function = pg::entry([] { return catalog::own_function("capture"); });
  return trigger.tgfoid == function;
}

void divert(ResultRelInfo* target, EState* executor) {
  if (target->ri_TrigDesc == nullptr || target->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION) return;
  for (int i = 0; i < target->ri_TrigDesc->numtriggers; ++i) {
    Trigger& trigger = target->ri_TrigDesc->triggers[i];
    if (!is_row_capture(trigger)) continue;
    auto* condition = static_cast<Condition*>(MemoryContextAllocZero(executor->es_query_cxt, sizeof(Condition)));
    condition->state.type = T_ExprState;
    condition->state.flags = EEO_FLAG_IS_QUAL;
    condition->state.evalfunc = record_row;
    condition->target = target;
    condition->executor = executor;
    trigger.tgqual = const_cast<char*>("");
    target->ri_TrigWhenExprs[i] = &condition->state;
  }
}

// It sees every statement, so it stays plain C.
void start(QueryDesc* statement, int flags) {
  (next_start != nullptr ? next_start : standard_ExecutorStart)(statement, flags);
  if (!inline_capture) return;
  const List* targets = statement->estate->es_opened_result_relations;
  for (int i = 0; i < list_length(targets); ++i)
    divert(static_cast<ResultRelInfo*>(list_nth(targets, i)), statement->estate);
}

}  // namespace

void install_shortcut() { next_start = std::exchange(ExecutorStart_hook, start); }

}  // namespace ivm::capture
