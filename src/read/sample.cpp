#include "read/sample.hpp"

#include "pg/nodes.hpp"
#include "read/pushdown.hpp"

extern "C" {
#include "access/tsmapi.h"
#include "common/pg_prng.h"
}

namespace ivm::read {

Sample* Sample::start(const TableSampleClause& clause, ScanState& scan, int flags) {
  SampleScanState* method = makeNode(SampleScanState);
  method->ss.ps.state = scan.ps.state;
  method->ss.ss_currentRelation = scan.ss_currentRelation;
  method->args = ExecInitExprList(clause.args, &scan.ps);
  method->repeatable = ExecInitExpr(clause.repeatable, &scan.ps);
  method->seed = pg_prng_uint32(&pg_global_prng_state);
  method->tsmroutine = GetTsmRoutine(clause.tsmhandler);
  if (method->tsmroutine->InitSampleScan != nullptr) method->tsmroutine->InitSampleScan(method, flags);

  auto* sample = static_cast<Sample*>(palloc0(sizeof(Sample)));
  sample->method_ = method;
  sample->context_ = CreateExprContext(scan.ps.state);
  sample->blocks_ = static_cast<Block*>(palloc(0));
  sample->varies_ = reads_executor_parameter(pg::node(&clause), nullptr);
  return sample;
}

void Sample::offer(ItemPointerData tid) {
  CHECK_FOR_INTERRUPTS();
  const BlockNumber number = ItemPointerGetBlockNumber(&tid);
  if (number >= capacity_) {
    capacity_ = 2 * number + 1;
    blocks_ = static_cast<Block*>(repalloc_huge(blocks_, capacity_ * sizeof(Block)));
  }
  for (; block_count_ <= number; ++block_count_) blocks_[block_count_] = {};
  blocks_[number].offered[tid.ip_posid] = true;
  blocks_[number].last = std::max(blocks_[number].last, tid.ip_posid);
}

void Sample::begin_method() {
  ResetExprContext(context_);
  const auto evaluate = [&](void* expression, int sqlstate, const char* name) {
    bool null = false;
    const Datum value = ExecEvalExprSwitchContext(static_cast<ExprState*>(expression), context_, &null);
    if (null) ereport(ERROR, errcode(sqlstate), errmsg("%s parameter cannot be null", name));
    return value;
  };
  const int count = list_length(method_->args);
  auto* values = static_cast<Datum*>(MemoryContextAlloc(context_->ecxt_per_tuple_memory, count * sizeof(Datum)));
  for (int i = 0; i < count; ++i)
    values[i] = evaluate(list_nth(method_->args, i), ERRCODE_INVALID_TABLESAMPLE_ARGUMENT, "TABLESAMPLE");
  if (method_->repeatable != nullptr) {
    const Datum seed = evaluate(method_->repeatable, ERRCODE_INVALID_TABLESAMPLE_REPEAT, "TABLESAMPLE REPEATABLE");
    method_->seed = DatumGetUInt32(DirectFunctionCall1(hashfloat8, seed));
  }
  method_->donetuples = 0;
  method_->tsmroutine->BeginSampleScan(method_, values, count, method_->seed);
}

void Sample::draw() {
  begin_method();
  const TsmRoutine& routine = *method_->tsmroutine;
  for (BlockNumber i = 0; i < block_count_; ++i) blocks_[i].drawn.reset();
  for (BlockNumber i = 0;; ++i) {
    CHECK_FOR_INTERRUPTS();
    const BlockNumber number = routine.NextSampleBlock != nullptr ? routine.NextSampleBlock(method_, block_count_) : i;
    if (number >= block_count_) return;
    Block& block = blocks_[number];
    while (const OffsetNumber offset = routine.NextSampleTuple(method_, number, block.last)) {
      if (!block.offered[offset]) continue;
      block.drawn[offset] = true;
      ++method_->donetuples;
    }
  }
}

bool Sample::includes(ItemPointerData tid) {
  if (!std::exchange(drawn_, true)) draw();
  return blocks_[ItemPointerGetBlockNumber(&tid)].drawn[tid.ip_posid];
}

void Sample::rescan() { drawn_ = drawn_ && !varies_; }

void Sample::end() {
  if (method_->tsmroutine->EndSampleScan != nullptr) method_->tsmroutine->EndSampleScan(method_);
}

}  // namespace ivm::read
