#include "read/scan.hpp"

#include "pg/nodes.hpp"
#include "read/hooks.hpp"
#include "read/pushdown.hpp"
#include "read/sample.hpp"
#include "read/versions.hpp"
#include "rows/image.hpp"

namespace ivm::read {

namespace {

constexpr const char* kName = "IncrementalView";

struct State : CustomScanState {
  ScanOptions options;
  Tuplestorestate* rows;
  TupleTableSlot* stored;  // reads `rows`
  TupleTableSlot* tuple;   // returns a row with its system columns; null if the statement reads none
  Sample* sample;          // null without TABLESAMPLE
  uint64 number;           // of rows returned; it stands in for the ctid of a row mark
  bool keyed;              // the rows are those for one key, and a rescan must get others
  Cost spent, cost_of_all;
  List* tables;  // held open, so that this transaction cannot truncate them under a cursor
};

From source_of(const State& state) {
  if (state.options.clock != nullptr) return From::kReevaluatedRows;
  if (state.options.delta != nullptr) return From::kStoredRows;
  return state.options.from_definition ? From::kQuery : From::kView;
}

// Passes on the rows that the delta adds, and returns those that it removes.
std::unordered_map<std::string, int64> unpack(const bytea* delta, const rows::Shape& shape, RowConsumer add) {
  std::unordered_map<std::string, int64> removed;
  rows::RowBuffer buffer(shape.width());
  for (std::string_view packed = rows::contents(PointerGetDatum(delta)); !packed.empty();) {
    auto weight = rows::take<int64>(packed);
    const std::string_view image = rows::take(packed, rows::take<size_t>(packed));
    if (weight < 0) removed.emplace(image, -weight);
    read_image(shape, image, buffer);
    for (; weight > 0; --weight, pg::check_interrupts()) add(buffer);
  }
  return removed;
}

// The rows that the reader must see, or at least those that pass the filter.
void produce(State& state, const catalog::View& view, const rows::Shape& shape, const Filter& filter, RowConsumer add) {
  auto removed = state.options.delta != nullptr ? unpack(state.options.delta, shape, add)
                                                : std::unordered_map<std::string, int64>();
  const auto add_unless_removed = [&](TupleTableSlot* slot) {
    const rows::Row row{slot->tts_values, slot->tts_isnull};
    const auto gone = removed.empty() ? removed.end() : removed.find(image_of(shape, row));
    if (gone == removed.end()) return add(row);
    if (--gone->second == 0) removed.erase(gone);
  };
  state.spent += kCostOfPlanning +
                 run_as_owner(view, source_of(state), filter, state.ss.ps.state->es_snapshot, add_unless_removed);
}

std::vector<Parameter> clock_parameters(const State& state, const catalog::View& view) {
  std::vector<Parameter> result;
  if (state.options.clock == nullptr) return result;
  if (view.pervasive_reads.outputs.empty()) throw std::logic_error("a view has lost its clock during a read");
  const rows::Shape shape(rows::columns_of(view.plan.columns, view.plan.steps[view.plan.clock].rel->cols));
  rows::RowBuffer row(shape.width());
  read_image(shape, rows::contents(PointerGetDatum(state.options.clock)), row);
  for (const size_t column : shape.all()) result.push_back({shape.columns()[column].type, row[column]});
  return result;
}

Pushdown choose_filter(State& state, const catalog::View& view) {
  // The ctid of a computed row depends on all the other rows, so nothing is pushed down if the statement reads it.
  const List* clauses = state.options.system_columns == SystemColumns::kCtid ? NIL : state.ss.ps.plan->qual;
  const std::vector<Parameter> clock = clock_parameters(state, view);
  const auto conditions = [&](Pushdown::Values values) {
    return Pushdown(clauses, state.ss.ps.ps_ExprContext, values, clock);
  };
  // Running the query for each key stops once that has cost as much as computing all rows. Without an index that is
  // soon.
  if (state.spent > 0 && state.cost_of_all == 0)
    state.cost_of_all = cost_as_owner(view, source_of(state), conditions(Pushdown::Values::kConstant));
  const bool by_key = never_rechecks(*state.ss.ps.state->es_plannedstmt) && state.spent <= state.cost_of_all;
  return conditions(by_key ? Pushdown::Values::kPerScan : Pushdown::Values::kConstant);
}

void compute(State& state) {
  const Relation relation = state.ss.ss_currentRelation;
  const EState& executor = *state.ss.ps.state;
  const pg::Arena scratch(executor.es_query_cxt);
  const pg::Use temporary(scratch);
  const catalog::ViewPtr view = catalog::load_view(RelationGetRelid(relation));
  const Pushdown filter = choose_filter(state, *view);
  state.keyed = filter.changes;

  Tuplestorestate* rows = pg::call([&] {
    MemoryContextSwitchTo(executor.es_query_cxt);
    Tuplestorestate* store = tuplestore_begin_heap(false, false, work_mem);
    MemoryContextSwitchTo(scratch);
    return store;
  });
  const auto store = [&](rows::Row row) {
    pg::call(tuplestore_putvalues, rows, state.stored->tts_tupleDescriptor, const_cast<Datum*>(row.values),
             const_cast<bool*>(row.nulls));
  };
  const rows::Shape shape(rows::columns_of(relation));
  const auto produce_into = [&](RowConsumer add) { produce(state, *view, shape, filter, add); };
  if (state.tuple == nullptr) {
    produce_into(store);
  } else {
    add_versions(*view, shape, filter, executor.es_snapshot, produce_into, store);
  }
  state.rows = rows;
}

void begin(CustomScanState* node, EState* executor, int flags) {
  auto& state = *static_cast<State*>(node);
  const auto* plan = castNode(CustomScan, state.ss.ps.plan);
  state.options = ScanOptions::of(plan->custom_private);
  TupleDesc columns = RelationGetDescr(state.ss.ss_currentRelation);
  if (state.options.system_columns != SystemColumns::kNone) {
    state.tuple = ExecInitExtraTupleSlot(executor, columns, &TTSOpsHeapTuple);
    columns = with_version_column(columns);
  }
  state.stored = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
  // A row that EvalPlanQual rechecks has passed the sampling already.
  if (plan->custom_exprs != NIL && executor->es_epq_active == nullptr)
    state.sample = Sample::start(*linitial_node(TableSampleClause, plan->custom_exprs), state.ss, flags);
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || !state.options.from_definition) return;
  pg::entry([&] {
    for (const Oid table : catalog::load_view(RelationGetRelid(state.ss.ss_currentRelation))->upstream) {
      if (Relation open = pg::call(try_relation_open, table, AccessShareLock))
        state.tables = pg::call(lappend, state.tables, open);
    }
  });
}

TupleTableSlot* fetch(State& state) {
  TupleTableSlot* slot = ExecClearTuple(state.tuple != nullptr ? state.tuple : state.ss.ss_ScanTupleSlot);
  if (!tuplestore_gettupleslot(state.rows, true, false, state.stored)) return slot;
  if (state.tuple != nullptr) {
    store_with_system_columns(slot, state.stored);
  } else {
    ExecCopySlot(slot, state.stored);
  }
  if (state.options.system_columns != SystemColumns::kCtid) {
    ItemPointerSet(&slot->tts_tid, static_cast<BlockNumber>(state.number / MaxOffsetNumber),
                   state.number % MaxOffsetNumber + 1);
  }
  slot->tts_tableOid = RelationGetRelid(state.ss.ss_currentRelation);
  ++state.number;
  return slot;
}

TupleTableSlot* next(ScanState* node) {
  auto& state = *reinterpret_cast<State*>(node);
  if (state.rows == nullptr) {
    pg::entry([&] { compute(state); });
    if (state.sample != nullptr) {
      while (!TTS_EMPTY(fetch(state))) state.sample->offer(state.tuple->tts_tid);
      tuplestore_rescan(state.rows);
    }
  }
  for (;;) {
    TupleTableSlot* slot = fetch(state);
    if (TupIsNull(slot) || state.sample == nullptr || state.sample->includes(slot->tts_tid)) return slot;
    CHECK_FOR_INTERRUPTS();
  }
}

// After a concurrent update, EvalPlanQual rechecks a joined row, and would fetch the view's row from the heap by its
// ctid. A computed row is not there, so this finds it and supplies it.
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
    slot = next(&state.ss);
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
  if (state.sample != nullptr) state.sample->rescan();
  state.number = 0;
  ExecScanReScan(&node->ss);
}

void end(CustomScanState* node) {
  auto& state = *static_cast<State*>(node);
  if (state.sample != nullptr) state.sample->end();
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

}  // namespace

const CustomScanMethods kScanMethods{kName, create_state};

// `delta` has, for each changed row, its weight, its size and its image.
ScanOptions ScanOptions::adding(const std::optional<Pending>& pending) {
  if (!pending) return {.from_definition = true};
  const auto as_bytea = [](const std::string& bytes) {
    return reinterpret_cast<bytea*>(DatumGetPointer(rows::make_bytes(bytes)));
  };
  std::string packed, clock;
  if (const auto& delta = pending->rows) {
    delta->for_each([&](rows::Row row, int64 weight) {
      if (packed.size() > pg::work_mem_bytes()) return;
      const std::string image = image_of(*delta->shape(), row);
      rows::append(packed, weight);
      rows::append(packed, image.size());
      packed += image;
    });
  }
  if (packed.size() > pg::work_mem_bytes()) return {.from_definition = true};
  if (const rows::Delta& values = pending->clock)
    values->for_each([&](rows::Row row, int64 /*weight*/) { clock = image_of(values->shape(), row); });
  return {.delta = as_bytea(packed), .clock = pending->clock ? as_bytea(clock) : nullptr};
}

List* ScanOptions::to_list() const {
  List* list =
      lappend(lappend(NIL, makeInteger(from_definition ? 1 : 0)), makeInteger(static_cast<int>(system_columns)));
  for (const bytea* bytes : {delta, clock})
    list = lappend(list, makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), bytes == nullptr, false));
  return list;
}

ScanOptions ScanOptions::of(const List* list) {
  return {.from_definition = intVal(linitial(list)) != 0,
          .delta = reinterpret_cast<bytea*>(DatumGetPointer(lthird_node(Const, list)->constvalue)),
          .clock = reinterpret_cast<bytea*>(DatumGetPointer(lfourth_node(Const, list)->constvalue)),
          .system_columns = static_cast<SystemColumns>(intVal(lsecond(list)))};
}

bool never_rechecks(const PlannedStmt& statement) {
  return (statement.commandType == CMD_SELECT || statement.commandType == CMD_INSERT) && !statement.hasModifyingCTE &&
         statement.rowMarks == NIL;
}

}  // namespace ivm::read
