#include "query/index_lookup.hpp"

#include "pg/compat.hpp"
#include "pg/config.hpp"
#include "pg/integers.hpp"
#include "pg/nodes.hpp"

namespace ivm::query {
namespace {

// A rescan evaluates the node's keys, and clears iss_ReachedEnd, which only a scan that is ordered by distance needs.
TupleTableSlot* next_match(ScanState* node) {
  auto& lookup = *reinterpret_cast<IndexLookup*>(node->ss_currentScanDesc);
  if (!std::exchange(reinterpret_cast<IndexScanState*>(node)->iss_ReachedEnd, true)) lookup.start();
  return lookup.next(node->ss_ScanTupleSlot) ? node->ss_ScanTupleSlot : ExecClearTuple(node->ss_ScanTupleSlot);
}

TupleTableSlot* look_up(PlanState* node) {
  if (!reinterpret_cast<IndexScanState*>(node)->iss_RuntimeKeysReady) ExecReScan(node);
  return ExecScan(reinterpret_cast<ScanState*>(node), next_match, [](ScanState*, TupleTableSlot*) { return true; });
}

// A merge join returns to marked places in its input, and a custom node may drive its inputs in any way.
bool find_index_scans(PlanState* node, List** found) {
  if (node == nullptr || IsA(node, MergeJoinState) || IsA(node, CustomScanState)) return false;
  if (const auto* scan = IVM_AS(IndexScanState, node);
      scan && scan->iss_NumRuntimeKeys > 0 && !node->plan->parallel_aware)
    *found = lappend(*found, node);
  return planstate_tree_walker(node, IVM_CALLBACK(bool, find_index_scans), found);
}

}  // namespace

// A standby cannot trust the marks on dead entries.
bool IndexLookup::can_use_leaves(Relation index, std::span<const ScanKeyData> keys, ScanDirection direction) {
  return pg::config().leaf_lookups && store::LeafCursor::can_read(index) && keys.size() == 1 && keys[0].sk_attno == 1 &&
         keys[0].sk_strategy == BTEqualStrategyNumber && (keys[0].sk_flags & ~SK_ISNULL) == 0 &&
         pg::is_integer(keys[0].sk_subtype) && direction != BackwardScanDirection &&
         !TransactionStartedDuringRecovery() && !pg::snapshots_can_expire();
}

IndexLookup::IndexLookup(Relation own_table, Relation own_index, std::span<ScanKeyData> keys, ScanDirection direction,
                         Snapshot snapshot)
    : table(own_table),
      index(own_index),
      keys_(keys),
      direction_(direction == BackwardScanDirection ? direction : ForwardScanDirection),
      snapshot_(snapshot),
      uses_leaves_(can_use_leaves(index, keys, direction)) {}

void IndexLookup::start_scan() {
  const int count = static_cast<int>(keys_.size());
  if (scan_ == nullptr) scan_ = pg::begin_index_scan(table, index, snapshot_, count);
  index_rescan(scan_, keys_.data(), count, nullptr, 0);
}

// Like an index scan, a lookup keeps no pin on the leaf, for which VACUUM would wait, and none at all once it is over.
// A query may have a lookup for each of thousands of partitions.
void IndexLookup::start() {
  MemoryContext previous = MemoryContextSwitchTo(memory_);
  by_leaf_ = uses_leaves_ && (keys_[0].sk_flags & SK_ISNULL) == 0 &&
             leaf_.find(index, pg::integer_of(keys_[0].sk_argument, keys_[0].sk_subtype));
  leaf_.close();
  if (!by_leaf_) start_scan();
  if (by_leaf_ && fetch_ == nullptr) fetch_ = table_index_fetch_begin(table);
  MemoryContextSwitchTo(previous);
}

bool IndexLookup::next(TupleTableSlot* slot) {
  CHECK_FOR_INTERRUPTS();
  MemoryContext previous = MemoryContextSwitchTo(memory_);
  const bool found = by_leaf_ ? leaf_.next(fetch_, snapshot_, slot) : index_getnext_slot(scan_, direction_, slot);
  if (by_leaf_ && !found) table_index_fetch_reset(fetch_);
  if (by_leaf_ && !found && leaf_.met_dead_entry()) {
    for (start_scan(); index_getnext_slot(scan_, direction_, slot);) CHECK_FOR_INTERRUPTS();
  }
  MemoryContextSwitchTo(previous);
  return found;
}

void IndexLookup::close() {
  if (scan_ != nullptr) index_endscan(scan_);
  if (fetch_ != nullptr) table_index_fetch_end(fetch_);
}

IndexLookups::IndexLookups(const QueryDesc& query) {
  List* found = NIL;
  pg::call(find_index_scans, query.planstate, &found);
  for (IndexScanState* node : pg::items<IndexScanState>(found)) {
    const std::span keys(node->iss_ScanKeys, node->iss_NumScanKeys);
    const ScanDirection direction = reinterpret_cast<const IndexScan*>(node->ss.ps.plan)->indexorderdir;
    if (node->ss.ss_currentScanDesc != nullptr || !IndexLookup::can_use_leaves(node->iss_RelationDesc, keys, direction))
      continue;
    node->ss.ss_currentScanDesc = reinterpret_cast<TableScanDesc>(&lookups_.emplace_back(
        node->ss.ss_currentRelation, node->iss_RelationDesc, keys, direction, query.estate->es_snapshot));
    ExecSetExecProcNode(&node->ss.ps, look_up);
  }
}

void IndexLookups::close() {
  for (IndexLookup& lookup : lookups_) lookup.close();
}

}  // namespace ivm::query
