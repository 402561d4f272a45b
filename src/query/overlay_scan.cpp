// Runs the overlay scan. Its state is in the executor's memory, and has no destructor.
#include <algorithm>

#include "pg/nodes.hpp"
#include "query/overlay.hpp"

extern "C" {
#include "utils/sortsupport.h"
}

namespace ivm::query {
namespace {

const Overlays* overlays_in_use = nullptr;

struct ChangedRow {
  rows::Row row;
  uint64 hash;  // of its image, if it is removed
  int64 copies;
  int64 done;  // how many of them this pass of the scan has returned, or left out
};

struct OverlayState : CustomScanState {
  rows::ShapePtr* shape;                 // null without a delta
  std::span<ChangedRow> removed, added;  // by hash, and in the scan's order
  std::span<SortSupportData> order;

  size_t next_added;
  TupleTableSlot* stored;  // the next stored row, if it has been fetched and passes the conditions
  bool exhausted;          // there are no more stored rows

  PlanState* child() const { return static_cast<PlanState*>(linitial(custom_ps)); }
};

int compare_rows(const OverlayState& state, rows::Row a, rows::Row b) {
  for (SortSupportData& key : state.order) {
    const int i = key.ssup_attno;
    if (const int order = ApplySortComparator(a.values[i], a.nulls[i], b.values[i], b.nulls[i], &key); order != 0)
      return order;
  }
  return 0;
}

void keep_shape(OverlayState& state, const rows::ShapePtr& shape) {
  auto* release = pg::allocate<MemoryContextCallback>();
  release->arg = state.shape = new (pg::allocate<rows::ShapePtr>()) rows::ShapePtr(shape);
  release->func = [](void* own) { std::destroy_at(static_cast<rows::ShapePtr*>(own)); };
  MemoryContextRegisterResetCallback(CurrentMemoryContext, release);
}

void prepare_order(OverlayState& state, size_t width) {
  const List* keys = castNode(CustomScan, state.ss.ps.plan)->custom_private;
  state.order = {pg::allocate<SortSupportData>(list_length(keys)), static_cast<size_t>(list_length(keys))};
  for (int i = 0; i < list_length(keys); ++i) {
    const auto* key = static_cast<const List*>(list_nth(keys, i));
    SortSupportData& support = state.order[i];
    support.ssup_cxt = CurrentMemoryContext;
    support.ssup_attno = static_cast<AttrNumber>(linitial_oid(key));
    support.ssup_collation = lthird_oid(key);
    support.ssup_nulls_first = lfourth_oid(key) != 0;
    if (static_cast<size_t>(support.ssup_attno) >= width) throw std::logic_error("a delta lacks a sort key");
    pg::call(PrepareSortSupportFromOrderingOp, lsecond_oid(key), &support);
  }
}

void take_delta(OverlayState& state, const rows::Rows& delta) {
  const rows::Shape& shape = delta.shape();
  keep_shape(state, delta.shape_ptr());
  MemoryContext lasting = CurrentMemoryContext;
  const std::span all(pg::allocate<ChangedRow>(delta.size()), static_cast<size_t>(delta.size()));
  size_t removed = 0, added = 0;
  delta.for_each([&](rows::Row row, int64 weight) {
    const uint64 hash = weight < 0 ? shape.hash(row, shape.all(), rows::Sameness::kImage) : 0;
    const pg::Use own(lasting);
    all[weight < 0 ? removed++ : all.size() - ++added] = {shape.copy(row), hash, std::abs(weight), 0};
  });
  state.removed = all.first(removed);
  state.added = all.last(added);
  std::ranges::sort(state.removed, {}, &ChangedRow::hash);
  prepare_order(state, shape.width());
  if (state.order.empty()) return;
  const auto compare = [](const void* a, const void* b, void* own) {
    return compare_rows(*static_cast<OverlayState*>(own), static_cast<const ChangedRow*>(a)->row,
                        static_cast<const ChangedRow*>(b)->row);
  };
  pg::call([&] { qsort_arg(state.added.data(), added, sizeof(ChangedRow), compare, &state); });
}

void begin_overlay(CustomScanState* node, EState* executor, int flags) {
  auto& state = *static_cast<OverlayState*>(node);
  auto* child = static_cast<Plan*>(linitial(castNode(CustomScan, state.ss.ps.plan)->custom_plans));
  state.custom_ps = lappend(NIL, ExecInitNode(child, executor, flags));
  if (overlays_in_use == nullptr) return;
  pg::entry([&] {
    const auto found = overlays_in_use->find(RelationGetRelid(state.ss.ss_currentRelation));
    if (found != overlays_in_use->end()) take_delta(state, *found->second);
  });
}

// Whether the delta removes this copy of a stored row.
bool is_removed(OverlayState& state, rows::Row row) {
  if (state.removed.empty()) return false;
  return pg::entry([&] {
    const rows::Shape& shape = **state.shape;
    const pg::Use per_row(state.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    const uint64 hash = shape.hash(row, shape.all(), rows::Sameness::kImage);
    for (auto gone = std::ranges::lower_bound(state.removed, hash, {}, &ChangedRow::hash);
         gone != state.removed.end() && gone->hash == hash; ++gone) {
      if (gone->done < gone->copies && shape.same(gone->row, row)) return ++gone->done, true;
    }
    return false;
  });
}

rows::Row row_in(const TupleTableSlot* slot) { return {slot->tts_values, slot->tts_isnull}; }

// Makes a row the current one. The columns from `width` on are NULL.
void make_current(OverlayState& state, rows::Row row, size_t width) {
  TupleTableSlot* slot = ExecClearTuple(state.ss.ss_ScanTupleSlot);
  std::copy_n(row.values, width, slot->tts_values);
  std::copy_n(row.nulls, width, slot->tts_isnull);
  std::fill(slot->tts_isnull + width, slot->tts_isnull + slot->tts_tupleDescriptor->natts, true);
  state.ss.ps.ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
}

bool passes(OverlayState& state, rows::Row row, size_t width) {
  make_current(state, row, width);
  return ExecQualAndReset(state.ss.ps.qual, state.ss.ps.ps_ExprContext);
}

void fetch_stored(OverlayState& state) {
  while (state.stored == nullptr && !state.exhausted) {
    TupleTableSlot* slot = ExecProcNode(state.child());
    state.exhausted = TupIsNull(slot);
    if (state.exhausted) return;
    slot_getallattrs(slot);
    ResetExprContext(state.ss.ps.ps_ExprContext);
    if (!is_removed(state, row_in(slot)) && passes(state, row_in(slot), slot->tts_nvalid)) state.stored = slot;
  }
}

// Makes the next added row the current one, unless the next stored row comes before it.
bool take_added(OverlayState& state) {
  while (state.next_added < state.added.size()) {
    CHECK_FOR_INTERRUPTS();
    ChangedRow& next = state.added[state.next_added];
    if (state.stored != nullptr && compare_rows(state, next.row, row_in(state.stored)) >= 0) return false;
    if (++next.done == next.copies) ++state.next_added;
    if (passes(state, next.row, (*state.shape)->width())) return true;
  }
  return false;
}

TupleTableSlot* run_overlay(CustomScanState* node) {
  auto& state = *static_cast<OverlayState*>(node);
  ResetExprContext(state.ss.ps.ps_ExprContext);
  fetch_stored(state);
  if (!take_added(state)) {
    if (state.stored == nullptr) return nullptr;
    const TupleTableSlot* stored = std::exchange(state.stored, nullptr);
    make_current(state, row_in(stored), stored->tts_nvalid);
  }
  return state.ss.ps.ps_ProjInfo != nullptr ? ExecProject(state.ss.ps.ps_ProjInfo) : state.ss.ss_ScanTupleSlot;
}

void rescan_overlay(CustomScanState* node) {
  auto& state = *static_cast<OverlayState*>(node);
  for (ChangedRow& row : state.removed) row.done = 0;
  for (ChangedRow& row : state.added) row.done = 0;
  state.next_added = 0;
  state.stored = nullptr;
  state.exhausted = false;
  if (state.ss.ps.chgParam != nullptr) UpdateChangedParamSet(state.child(), state.ss.ps.chgParam);
  // A child whose parameters have changed restarts by itself.
  if (state.child()->chgParam == nullptr) ExecReScan(state.child());
}

Node* create_overlay_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods result{};
    result.CustomName = kOverlayMethods.CustomName;
    result.BeginCustomScan = begin_overlay;
    result.ExecCustomScan = run_overlay;
    result.EndCustomScan = [](CustomScanState* node) { ExecEndNode(static_cast<OverlayState*>(node)->child()); };
    result.ReScanCustomScan = rescan_overlay;
    return result;
  }();
  auto* state = new (palloc(sizeof(OverlayState))) OverlayState{};
  NodeSetTag(state, T_CustomScanState);
  state->methods = &methods;
  return pg::node(state);
}

}  // namespace

const CustomScanMethods kOverlayMethods{"PendingDelta", create_overlay_state};

UseOverlays::UseOverlays(const Overlays& overlays) : overlays_(overlays_in_use, &overlays) {}

}  // namespace ivm::query
