#include "read/scan.hpp"

#include "pg/nodes.hpp"
#include "read/hooks.hpp"
#include "read/pushdown.hpp"

extern "C" {
#include "optimizer/joininfo.h"
}

namespace ivm::read {

const std::map<Oid, maintain::Delta>* starting_deltas = nullptr;

namespace {

constexpr const char* kName = "IncrementalView";
constexpr Cost kCostOfPlanning = 10;
// The planner asks key by key if it expects no more keys than this.
constexpr double kMostKeys = 100;

struct State : CustomScanState {
  Tuplestorestate* rows;
  bytea* delta;  // for each changed row: its weight, its size and its image
  TupleTableSlot* stored;
  uint64 number;  // of rows returned; it stands in for the ctid
  bool keyed;     // the rows are those for one key, and a rescan must get others
  Cost spent, cost_of_all;
  List* tables;  // held open, so that this transaction cannot truncate them under a cursor
};

bool from_definition(const State& state) {
  return intVal(linitial(castNode(CustomScan, state.ss.ps.plan)->custom_private)) != 0 && state.delta == nullptr;
}

std::string image_of(const pg::Shape& shape, pg::Row row) {
  std::string image;
  for (const size_t column : shape.all()) shape.codec(column).write(row[column], image);
  return image;
}

bytea* pack(const pg::Rows& delta) {
  std::string packed;
  delta.for_each([&](pg::Row row, int64 weight) {
    const std::string image = image_of(delta.shape(), row);
    pg::append(packed, weight);
    pg::append(packed, image.size());
    packed += image;
  });
  return reinterpret_cast<bytea*>(DatumGetPointer(pg::make_bytes(packed)));
}

// Stores the rows that the delta adds, and returns those that it removes.
std::unordered_map<std::string, int64> unpack(const State& state, const pg::Shape& shape, Tuplestorestate* rows) {
  std::unordered_map<std::string, int64> removed;
  pg::RowBuffer buffer(shape.width());
  for (std::string_view packed = pg::contents(PointerGetDatum(state.delta)); !packed.empty();) {
    auto weight = pg::take<int64>(packed);
    std::string_view image = pg::take(packed, pg::take<size_t>(packed));
    if (weight < 0) removed.emplace(image, -weight);
    for (const size_t column : shape.all()) buffer.set(column, shape.codec(column).read(image));
    const pg::Row row = buffer;
    for (; weight > 0; --weight, pg::check_interrupts()) {
      pg::call(tuplestore_putvalues, rows, state.stored->tts_tupleDescriptor, const_cast<Datum*>(row.values),
               const_cast<bool*>(row.nulls));
    }
  }
  return removed;
}

void compute(State& state) {
  const Relation relation = state.ss.ss_currentRelation;
  const Oid oid = RelationGetRelid(relation);
  const EState& executor = *state.ss.ps.state;
  const pg::Arena scratch(executor.es_query_cxt);
  const pg::Use temporary(scratch);
  const catalog::ViewPtr view = catalog::load_view(oid);
  const From from = from_definition(state) ? From::kQuery : From::kView;
  const auto conditions = [&](bool keyed) {
    return Pushdown(state.ss.ps.plan->qual, state.ss.ps.ps_ExprContext, keyed);
  };
  // Asking key by key stops once it has cost as much as asking for all, as it soon does without an index.
  if (state.spent > 0 && state.cost_of_all == 0) state.cost_of_all = cost_as_owner(*view, from, conditions(false));
  const Pushdown pushed = conditions(only_reads(*executor.es_plannedstmt) && state.spent <= state.cost_of_all);
  state.keyed = pushed.changes;

  Tuplestorestate* rows = pg::call([&] {
    MemoryContextSwitchTo(executor.es_query_cxt);
    Tuplestorestate* store = tuplestore_begin_heap(false, false, work_mem);
    MemoryContextSwitchTo(scratch);
    return store;
  });
  const pg::Shape shape(pg::columns_of(relation));
  auto removed = state.delta != nullptr ? unpack(state, shape, rows) : std::unordered_map<std::string, int64>();
  const pg::Override<bool> stored(stored_rows_only, state.delta != nullptr);
  state.spent += kCostOfPlanning + run_as_owner(*view, from, pushed, executor.es_snapshot, [&](TupleTableSlot* slot) {
                   const auto gone = removed.empty()
                                         ? removed.end()
                                         : removed.find(image_of(shape, {slot->tts_values, slot->tts_isnull}));
                   if (gone == removed.end()) return pg::call(tuplestore_puttupleslot, rows, slot);
                   if (--gone->second == 0) removed.erase(gone);
                 });
  state.rows = rows;
}

void begin(CustomScanState* node, EState* /*executor*/, int flags) {
  auto& state = *static_cast<State*>(node);
  state.stored = MakeSingleTupleTableSlot(RelationGetDescr(state.ss.ss_currentRelation), &TTSOpsMinimalTuple);
  if (const Oid oid = RelationGetRelid(state.ss.ss_currentRelation);
      starting_deltas != nullptr && starting_deltas->contains(oid)) {
    state.delta = pg::entry([&] { return pack(*starting_deltas->at(oid)); });
  }
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || !from_definition(state)) return;
  pg::entry([&] {
    for (const Oid table : catalog::load_view(RelationGetRelid(state.ss.ss_currentRelation))->upstream) {
      if (Relation open = pg::call(try_relation_open, table, AccessShareLock))
        state.tables = pg::call(lappend, state.tables, open);
    }
  });
}

TupleTableSlot* next(ScanState* node) {
  auto& state = *reinterpret_cast<State*>(node);
  if (state.rows == nullptr) pg::entry([&] { compute(state); });
  TupleTableSlot* slot = ExecClearTuple(node->ss_ScanTupleSlot);
  if (!tuplestore_gettupleslot(state.rows, true, false, state.stored)) return slot;
  ExecCopySlot(slot, state.stored);
  ItemPointerSet(&slot->tts_tid, static_cast<BlockNumber>(state.number / MaxOffsetNumber),
                 state.number % MaxOffsetNumber + 1);
  slot->tts_tableOid = RelationGetRelid(node->ss_currentRelation);
  ++state.number;
  return slot;
}

// When a concurrent update makes the server check a joined row again, it would fetch ours from the heap by its ctid.
void supply_rechecked_row(State& state) {
  EPQState* recheck = state.ss.ps.state->es_epq_active;
  const Index position = reinterpret_cast<Scan*>(state.ss.ps.plan)->scanrelid - 1;
  const ExecAuxRowMark* mark = recheck->relsubs_rowmark[position];
  if (mark == nullptr || recheck->relsubs_done[position]) return;
  bool padded = false;
  const Datum place = ExecGetJunkAttribute(recheck->origslot, mark->ctidAttNo, &padded);
  if (state.rows != nullptr) tuplestore_rescan(state.rows);
  state.number = 0;
  TupleTableSlot* slot = ExecClearTuple(state.ss.ss_ScanTupleSlot);
  while (!padded) {
    next(&state.ss);
    if (TupIsNull(slot) || ItemPointerEquals(&slot->tts_tid, reinterpret_cast<ItemPointer>(DatumGetPointer(place))))
      break;
  }
  recheck->relsubs_slot[position] = slot;
}

TupleTableSlot* execute(CustomScanState* node) {
  const auto scan = [&] { return ExecScan(&node->ss, next, [](ScanState*, TupleTableSlot*) { return true; }); };
  EPQState* recheck = node->ss.ps.state->es_epq_active;
  if (recheck == nullptr) return scan();
  supply_rechecked_row(*static_cast<State*>(node));
  // The server expects either a supplied row or a mark.
  ExecAuxRowMark*& place = recheck->relsubs_rowmark[reinterpret_cast<Scan*>(node->ss.ps.plan)->scanrelid - 1];
  ExecAuxRowMark* const mark = std::exchange(place, nullptr);
  TupleTableSlot* slot = scan();
  place = mark;
  return slot;
}

void rescan(CustomScanState* node) {
  auto& state = *static_cast<State*>(node);
  if (state.rows != nullptr && state.keyed) {
    ExecClearTuple(state.stored);
    tuplestore_end(std::exchange(state.rows, nullptr));
  }
  if (state.rows != nullptr) tuplestore_rescan(state.rows);
  state.number = 0;
  ExecScanReScan(&node->ss);
}

void end(CustomScanState* node) {
  auto& state = *static_cast<State*>(node);
  ExecDropSingleTupleTableSlot(state.stored);
  if (state.rows != nullptr) tuplestore_end(state.rows);
  for (int i = 0; i < list_length(state.tables); ++i)
    relation_close(static_cast<Relation>(list_nth(state.tables, i)), NoLock);
}

Node* create_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods result{};
    result.CustomName = kName;
    result.BeginCustomScan = begin;
    result.ExecCustomScan = execute;
    result.EndCustomScan = end;
    result.ReScanCustomScan = rescan;
    return result;
  }();
  auto* state = static_cast<State*>(palloc0(sizeof(State)));
  NodeSetTag(state, T_CustomScanState);
  state->methods = &methods;
  return pg::node(state);
}

Plan* create_plan(PlannerInfo* /*root*/, RelOptInfo* relation, CustomPath* path, List* outputs, List* clauses,
                  List* /*children*/) {
  static const CustomScanMethods methods{kName, create_state};
  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = outputs;
  plan->scan.plan.qual = extract_actual_clauses(clauses, false);
  plan->scan.scanrelid = relation->relid;
  plan->custom_private = path->custom_private;
  plan->methods = &methods;
  return &plan->scan.plan;
}

Path* make_path(PlannerInfo* root, RelOptInfo* relation, Relids outer, Cost cost, bool from_definition) {
  static const CustomPathMethods methods{kName, create_plan, nullptr};
  CustomPath* custom = makeNode(CustomPath);
  Path& path = custom->path;
  path.pathtype = T_CustomScan;
  path.parent = relation;
  path.pathtarget = relation->reltarget;
  path.param_info = get_baserel_parampathinfo(root, relation, outer);
  path.rows = path.param_info != nullptr ? path.param_info->ppi_rows : relation->rows;
  path.startup_cost = path.total_cost = cost;
  custom->custom_private = lappend(NIL, makeInteger(from_definition ? 1 : 0));
  custom->methods = &methods;
  return &path;
}

bool has_join_key(const Path& path) {
  for (int i = 0; i < list_length(path.param_info->ppi_clauses); ++i) {
    Node* clause = pg::node(list_nth_node(RestrictInfo, path.param_info->ppi_clauses, i)->clause);
    if (pg::entry([&] { return is_join_key(clause, path.parent->relid); })) return true;
  }
  return false;
}

}  // namespace

bool only_reads(const PlannedStmt& statement) {
  return statement.commandType == CMD_SELECT && !statement.hasModifyingCTE && statement.rowMarks == NIL;
}

void replace_paths(PlannerInfo* root, RelOptInfo* relation, bool from_definition) {
  const Cost whole = kCostOfPlanning * kMostKeys + static_cast<double>(relation->pages) * seq_page_cost +
                     relation->tuples * cpu_tuple_cost;
  relation->pathlist = relation->partial_pathlist = NIL;
  relation->consider_parallel = false;
  add_path(relation, make_path(root, relation, relation->lateral_relids, whole, from_definition));
  if (relation->reloptkind != RELOPT_BASEREL || root->rowMarks != NIL) return;
  for (int i = 1; i < root->simple_rel_array_size; ++i) {
    RelOptInfo* other = root->simple_rel_array[i];
    if (other == nullptr || other == relation || other->reloptkind != RELOPT_BASEREL ||
        bms_is_member(i, relation->lateral_referencers) || !have_relevant_joinclause(root, relation, other)) {
      continue;
    }
    Path* keyed = make_path(root, relation, bms_union(other->relids, relation->lateral_relids), whole / kMostKeys,
                            from_definition);
    if (has_join_key(*keyed)) add_path(relation, keyed);
  }
}

}  // namespace ivm::read
