// The statement asks its input node for a row, deletes it, and asks for the next. We stand in for that node. If the
// statement's count of rows has grown when it asks again, the row that it was last given has been deleted.
//
// These functions are called by the executor, so they own nothing that has a destructor.
#include "capture/inline_deletes.hpp"

#include "capture/routes.hpp"

namespace ivm::capture {
namespace {

// It lasts for one statement, in the executor's memory.
struct Deletion {
  ModifyTableState* statement;
  ExecProcNodeMtd next_row;  // of the input node
  ItemPointerData offered;   // the last row from that node
  uint64 deleted_before;     // the statement's count when it got that row
};

// The slot keeps its page pinned, so the rows of that page stay in place, and can be read without a lock.
bool take_from_pinned_page(ItemPointer tid, TupleTableSlot* slot) {
  auto& held = *reinterpret_cast<BufferHeapTupleTableSlot*>(slot);
  if (!BufferIsValid(held.buffer) || BufferGetBlockNumber(held.buffer) != ItemPointerGetBlockNumber(tid)) return false;
  const Page page = BufferGetPage(held.buffer);
  const ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(tid));
  held.base.tupdata = {ItemIdGetLength(item), *tid, slot->tts_tableOid,
                       reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item))};
  ExecStoreBufferHeapTuple(&held.base.tupdata, slot, held.buffer);
  return true;
}

void record_deleted_row(Deletion& deletion) {
  ResultRelInfo* target = deletion.statement->resultRelInfo;
  const Relation table = target->ri_RelationDesc;
  // Under READ COMMITTED the statement may have deleted a later version, which another transaction has committed.
  if (deletion.statement->mt_epqstate.recheckplanstate != nullptr) {
    TableScanDesc scan = table_beginscan_tid(table, SnapshotAny);
    table_tuple_get_latest_tid(scan, &deletion.offered);
    table_endscan(scan);
  }
  TupleTableSlot* slot = ExecGetTriggerOldSlot(deletion.statement->ps.state, target);
  if (!take_from_pinned_page(&deletion.offered, slot) &&
      !table_tuple_fetch_row_version(table, &deletion.offered, SnapshotAny, slot))
    elog(ERROR, "ivm: could not fetch a deleted row");
  // Recording fetches the row's TOASTed values.
  MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(deletion.statement->ps.state));
  pg::entry([&] { Routes::of_written(RelationGetRelid(table)).record(slot, nullptr, Routes::Caller::kExecutor); });
  MemoryContextSwitchTo(previous);
}

TupleTableSlot* offer_row(PlanState* input) {
  const auto* target = static_cast<const ResultRelInfo*>(linitial(input->state->es_opened_result_relations));
  auto& deletion = *static_cast<Deletion*>(target->ri_FdwState);
  if (std::exchange(deletion.deleted_before, input->state->es_processed) != input->state->es_processed)
    record_deleted_row(deletion);
  TupleTableSlot* row = deletion.next_row(input);
  if (TupIsNull(row)) return row;
  bool null = false;
  const Datum tid = ExecGetJunkAttribute(row, target->ri_RowIdAttNo, &null);
  if (!null) deletion.offered = *reinterpret_cast<ItemPointer>(DatumGetPointer(tid));
  return row;
}

}  // namespace

// With a RETURNING list, the caller may stop the statement before it asks for the next row. Another extension's node
// may replace its own function.
bool capture_deletes_inline(ModifyTableState& statement) {
  ResultRelInfo& target = *statement.resultRelInfo;
  EState& executor = *statement.ps.state;
  PlanState* input = outerPlanState(&statement);
  if (!statement.canSetTag || list_length(executor.es_opened_result_relations) != 1 ||
      target.ri_projectReturning != nullptr || statement.mt_transition_capture != nullptr ||
      target.ri_RelationDesc->rd_tableam != GetHeapamTableAmRoutine() || IsA(input, CustomScanState))
    return false;
  auto* deletion = static_cast<Deletion*>(MemoryContextAlloc(executor.es_query_cxt, sizeof(Deletion)));
  *deletion = {&statement, std::exchange(input->ExecProcNodeReal, offer_row), {}, 0};
  target.ri_FdwState = deletion;  // only a foreign table has another use for it
  target.ri_TrigDesc->trig_delete_after_row = false;
  return true;
}

}  // namespace ivm::capture
