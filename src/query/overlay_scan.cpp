// Runs the overlay scan. Its state is in the executor's memory, and has no destructor.
#include <algorithm>

#include "pg/nodes.hpp"
#include "query/overlay.hpp"

extern "C" {
#include "common/hashfn.h"
#include "utils/sortsupport.h"
}

namespace ivm::query {
namespace {

using Entry = PendingRows::Entry;

const Overlays* overlays_in_use = nullptr;

// The part of the state that the scan has only if there are pending rows. It is destroyed with the executor's memory.
struct Changes {
  std::shared_ptr<const PendingRows> rows;
  PendingRows::Key key = {};             // empty if the scan tests every added row
  std::vector<Oid> value_hashes = {};    // the hash function for the value that each of its columns must equal
  std::vector<const Entry*> added = {};  // those that this pass may return, in the scan's order
  bool chosen = false;                   // `added` is set
  std::unordered_map<const Entry*, int64> left_out = {};  // how many copies of each removed row this pass has met
};

struct OverlayState : CustomScanState {
  Changes* changes;
  std::span<SortSupportData> order;
  List* key_values;

  size_t next_added;
  int64 copies_returned;   // of that row
  TupleTableSlot* stored;  // the next stored row, if it has been fetched and passes the conditions
  bool exhausted;          // there are no more stored rows

  PlanState* child() const { return static_cast<PlanState*>(linitial(custom_ps)); }
  const CustomScan& plan() const { return *castNode(CustomScan, ss.ps.plan); }
};

int compare_rows(const OverlayState& state, rows::Row a, rows::Row b) {
  for (SortSupportData& key : state.order) {
    const int i = key.ssup_attno;
    if (const int order = ApplySortComparator(a.values[i], a.nulls[i], b.values[i], b.nulls[i], &key); order != 0)
      return order;
  }
  return 0;
}

void prepare_order(OverlayState& state, size_t width) {
  const auto* keys = static_cast<const List*>(list_nth(state.plan().custom_private, kOverlaySortKeys));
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

void prepare_key(OverlayState& state, size_t width) {
  constexpr size_t kTestedOneByOne = 8;
  Changes& changes = *state.changes;
  if (changes.rows->size() <= kTestedOneByOne) return;
  const auto* columns = static_cast<const List*>(list_nth(state.plan().custom_private, kOverlayHashKeys));
  for (const List* column : pg::items<List>(columns)) {
    if (linitial_oid(column) >= width) throw std::logic_error("a delta lacks a key");
    changes.key.push_back({linitial_oid(column), lsecond_oid(column), lthird_oid(column)});
    changes.value_hashes.push_back(lfourth_oid(column));
  }
  state.key_values = pg::call(ExecInitExprList, state.plan().custom_exprs, &state.ss.ps);
}

void begin_overlay(CustomScanState* node, EState* executor, int flags) {
  auto& state = *static_cast<OverlayState*>(node);
  state.custom_ps =
      lappend(NIL, ExecInitNode(static_cast<Plan*>(linitial(state.plan().custom_plans)), executor, flags));
  if (overlays_in_use == nullptr) return;
  pg::entry([&] {
    const auto found = overlays_in_use->find(RelationGetRelid(state.ss.ss_currentRelation));
    if (found == overlays_in_use->end()) return;
    state.changes = pg::keep_in(CurrentMemoryContext, Changes{found->second});
    prepare_order(state, found->second->shape()->width());
    prepare_key(state, found->second->shape()->width());
  });
}

// The pending rows that may have the key which this pass looks for.
std::vector<const Entry*> rows_with_key(OverlayState& state) {
  const Changes& changes = *state.changes;
  ExprContext* context = state.ss.ps.ps_ExprContext;
  const pg::Use temporary(context->ecxt_per_tuple_memory);
  uint32 hash = 0;
  for (int i = 0; i < list_length(state.key_values); ++i) {
    bool null = false;
    const Datum value = pg::call(ExecEvalExpr, list_nth_node(ExprState, state.key_values, i), context, &null);
    if (null) return {};
    const Datum own = pg::call(OidFunctionCall1Coll, changes.value_hashes[i], changes.key[i].collation, value);
    hash = hash_combine(hash, DatumGetUInt32(own));
  }
  return changes.rows->with_hash(changes.key, hash);
}

void choose_added(OverlayState& state) {
  Changes& changes = *state.changes;
  changes.added = rows_with_key(state);
  std::erase_if(changes.added, [](const Entry* entry) { return entry->weight < 0; });
  changes.chosen = true;
  if (state.order.empty()) return;
  const auto compare = [](const void* a, const void* b, void* own) {
    return compare_rows(*static_cast<OverlayState*>(own), (*static_cast<const Entry* const*>(a))->row,
                        (*static_cast<const Entry* const*>(b))->row);
  };
  pg::call([&] { qsort_arg(changes.added.data(), changes.added.size(), sizeof(void*), compare, &state); });
}

// Whether the pending rows remove this copy of a stored row.
bool is_removed(OverlayState& state, rows::Row row) {
  return state.changes != nullptr && pg::entry([&] {
           const pg::Use per_row(state.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
           const Entry* removed = state.changes->rows->find_removed(row);
           return removed != nullptr && ++state.changes->left_out[removed] <= -removed->weight;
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
  if (state.changes == nullptr) return false;
  if (!state.changes->chosen) pg::entry([&] { choose_added(state); });
  while (state.next_added < state.changes->added.size()) {
    CHECK_FOR_INTERRUPTS();
    const Entry& next = *state.changes->added[state.next_added];
    if (state.stored != nullptr && compare_rows(state, next.row, row_in(state.stored)) >= 0) return false;
    if (++state.copies_returned == next.weight) ++state.next_added, state.copies_returned = 0;
    if (passes(state, next.row, state.changes->rows->shape()->width())) return true;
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
  if (Changes* changes = state.changes) {
    if (!changes->left_out.empty()) changes->left_out.clear();
    changes->chosen &= changes->key.empty();
  }
  state.next_added = 0;
  state.copies_returned = 0;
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
