#include "capture/routes.hpp"

#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "catalog/view.hpp"
#include "log/positions.hpp"

namespace ivm::capture {
namespace {

// There is one for the session.
struct Cache {
  // The maps are valid for one generation of the catalog cache.
  uint64 generation = 0;
  std::map<Oid, std::shared_ptr<Routes>> routes;
  std::map<rows::Source, rows::LayoutPtr> layouts;

  // The last result of Routes::of_written, which is valid for one command, whatever the generation.
  struct LastWritten {
    std::shared_ptr<Routes> routes;
    uint64 transaction = 0;
    CommandId command = 0;
  } last_written;

  static Cache& instance() {
    static auto* const only = new Cache;
    return *only;
  }
};

// The cache, with its maps emptied if they are out of date.
Cache& cache() {
  Cache& result = Cache::instance();
  if (result.generation != catalog::cache_generation()) {
    result.generation = catalog::cache_generation();
    result.routes.clear();
    result.layouts.clear();
  }
  return result;
}

}  // namespace

bool has_subscribers(Oid relation) {
  if (!catalog::is_incremental(relation)) return false;
  const pg::LatestSnapshot::Unfixed now;
  const pg::LatestSnapshot snapshot;
  const std::vector<log::Position> positions = log::positions_of(relation);
  return std::any_of(positions.begin(), positions.end(),
                     [](const log::Position& position) { return position.is_subscription() && !position.is_lost(); });
}

namespace {

// `readers` keeps the views that read the relation, so that two calls look them up only once. `generation` is that of
// the catalog cache before the lookup. If it has changed since, the result may be out of date, and is not cached.
rows::LayoutPtr layout_of(rows::Source source, std::optional<std::vector<catalog::ViewPtr>>& readers,
                          uint64 generation) {
  if (const auto known = cache().layouts.find(source); known != cache().layouts.end()) return known->second;
  std::optional<std::map<int, rows::Column>> wanted;
  rows::Layout layout{source, {}, nullptr};
  if (!source.only && has_subscribers(source.relation)) {
    layout.logged = layout.timed = true;
    wanted.emplace();
    for (const rows::Column& column : rows::columns_of(pg::Table(source.relation, AccessShareLock)))
      wanted->emplace(wanted->size() + 1, column);
  }
  if (!readers) readers = catalog::readers_of(source.relation);
  for (const catalog::ViewPtr& view : *readers) {
    for (const plan::Step& step : view->plan.steps) {
      const auto* scan = step.rel->as<algebra::Scan>();
      if (!scan || rows::Source{scan->table->oid, scan->table->only} != source) continue;
      if (!wanted) wanted.emplace();
      layout.logged |= view->deferred;
      // The worker drops a twin that has been abandoned.
      layout.timed |= view->deferred && (view->label.lag || view->twin_of != InvalidOid);
      const std::vector<rows::Column> columns = rows::columns_of(view->plan.columns, step.rel->cols);
      for (size_t i = 0; i < columns.size(); ++i) wanted->emplace(scan->attributes[i].number, columns[i]);
    }
  }
  rows::LayoutPtr result;
  if (wanted) {
    std::vector<rows::Column> columns;
    for (const auto& [attribute, column] : *wanted) {
      layout.attributes.push_back(attribute);
      columns.push_back(column);
    }
    layout.shape = rows::make_shape(std::move(columns));
    result = std::make_shared<const rows::Layout>(std::move(layout));
  }
  if (generation == catalog::cache_generation()) cache().layouts[source] = result;
  return result;
}

}  // namespace

rows::LayoutPtr layout_of(rows::Source source) {
  std::optional<std::vector<catalog::ViewPtr>> readers;
  return layout_of(source, readers, catalog::cache_generation());
}

// Within one command the routes cannot change: the table's lock keeps others from changing them, and a change of our
// own starts a new command.
Routes& Routes::of_written(Oid table) {
  Cache::LastWritten& last = Cache::instance().last_written;
  const uint64 transaction = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
  const CommandId command = GetCurrentCommandId(false);
  if (!last.routes || last.routes->table_ != table || last.transaction != transaction || last.command != command)
    last = {of(table), transaction, command};
  return *last.routes;
}

std::shared_ptr<Routes> Routes::of(Oid table) {
  if (const auto known = cache().routes.find(table); known != cache().routes.end()) return known->second;
  const uint64 generation = catalog::cache_generation();
  catalog::watch(table);
  auto routes = std::make_shared<Routes>(table, pg::with_ancestors(table), OnlyRoute::kWith);
  if (generation == catalog::cache_generation()) cache().routes[table] = routes;
  return routes;
}

Routes::Routes(Oid table, const std::vector<Oid>& ancestors, OnlyRoute only_route) : table_(table) {
  const uint64 generation = catalog::cache_generation();
  std::optional<std::vector<catalog::ViewPtr>> readers;
  if (only_route == OnlyRoute::kWith) add(table, layout_of({.relation = table, .only = true}, readers, generation));
  for (const Oid ancestor : ancestors)
    add(table, ancestor == table ? layout_of({.relation = table, .only = false}, readers, generation)
                                 : layout_of({.relation = ancestor, .only = false}));
}

void Routes::add(Oid table, const rows::LayoutPtr& layout) {
  if (!layout) return;
  const rows::Source source = layout->source;
  std::vector<size_t> positions;
  for (int attribute : layout->attributes) {
    // A child has its parent's columns under the same names, but perhaps in another order.
    if (table != source.relation) {
      attribute = pg::call(get_attnum, table,
                           pg::call(get_attname, source.relation, static_cast<AttrNumber>(attribute), false));
    }
    positions.push_back(attribute - 1);
    width_ = std::max(width_, attribute);
  }
  routes_.push_back({layout, positions, rows::RowBuffer(positions.size())});
}

inline void Routes::record(Route& route, rows::Row row, int64 weight, const rows::Row* other) {
  const rows::Shape& shape = *route.layout->shape;
  for (size_t i = 0; i < route.positions.size(); ++i) route.buffer.set(i, row[route.positions[i]]);
  for (const size_t i : shape.indirect()) {
    if (!is_external(shape.codec(i), route.buffer[i])) continue;
    // Maintenance may never need a value that an update has left alone: see capture/unfetched.hpp. The log always does.
    const rows::Value twin = other != nullptr ? (*other)[route.positions[i]] : rows::Value();
    const bool unchanged =
        !route.layout->logged && !twin.null && shape.codec(i).is_same_pointer(route.buffer[i].datum, twin.datum);
    if (!unchanged || !leave_unfetched()) route.buffer.set(i, fetched(route.buffer[i]));
  }
  capture::record(route.layout, route.buffer, weight);
}

void Routes::record(rows::Row row, int64 weight) {
  for (Route& route : routes_) record(route, row, weight);
}

rows::Row Routes::read(TupleTableSlot* slot) const {
  if (slot == nullptr) return {};
  if (slot->tts_nvalid < width_) pg::call(slot_getsomeattrs_int, slot, width_);
  return {slot->tts_values, slot->tts_isnull};
}

bool Routes::reads_any(const Bitmapset* columns) const {
  return std::any_of(routes_.begin(), routes_.end(), [&](const Route& route) {
    return std::any_of(route.positions.begin(), route.positions.end(), [&](size_t position) {
      return bms_is_member(static_cast<int>(position) + 1 - FirstLowInvalidHeapAttributeNumber, columns);
    });
  });
}

bool Routes::record(TupleTableSlot* removed, TupleTableSlot* added, Caller caller) {
  // Another BEFORE TRUNCATE trigger may write to the table after we have recorded its rows as deleted, and before they
  // are removed. The record is then wrong, so the views must be rebuilt.
  if (const auto depth = truncated_at(table_);
      depth && pg::trigger_depth() >= *depth + (caller == Caller::kTrigger ? 1 : 0))
    note_all_replaced();
  bool recorded = false;
  const rows::Row old = read(removed), row = read(added);
  for (Route& route : routes_) {
    bool unchanged = removed != nullptr && added != nullptr;
    for (size_t i = 0; unchanged && i < route.positions.size(); ++i) {
      unchanged =
          route.layout->shape->same(i, old[route.positions[i]], row[route.positions[i]], rows::Sameness::kImage);
    }
    if (unchanged) continue;
    if (removed != nullptr) record(route, old, -1, added != nullptr ? &row : nullptr);
    if (added != nullptr) record(route, row, 1, removed != nullptr ? &old : nullptr);
    recorded = true;
  }
  return recorded;
}

void Routes::record_all(Oid table, int64 weight) {
  const char kind = pg::call(get_rel_relkind, table);
  if (empty() || (kind != RELKIND_RELATION && kind != RELKIND_MATVIEW)) return;
  const pg::Table relation(table, ShareLock);
  const pg::LatestSnapshot snapshot;
  TupleTableSlot* slot = pg::call(table_slot_create, static_cast<Relation>(relation), nullptr);
  TableScanDesc scan =
      pg::call(table_beginscan, static_cast<Relation>(relation), pg::call(GetActiveSnapshot), 0, nullptr);
  pg::Arena scratch;
  // Even if the table is empty now, an older snapshot may see rows in its pages.
  if (pg::blocks_of(table, NoLock) > 0) {
    for (const auto& route : routes_) note_moved(route.layout->source.relation);
  }
  while (pg::call(table_scan_getnextslot, scan, ForwardScanDirection, slot)) {
    pg::check_interrupts();
    const pg::Use per_row(scratch);
    record(read(slot), weight);
    scratch.reset();
  }
  pg::call(table_endscan, scan);
  pg::call(ExecDropSingleTupleTableSlot, slot);
}

// Compares two snapshots that differ only in their command ID. The deleted rows are still there, since nothing can
// prune them before this transaction ends.
void Routes::record_written_since(CommandId first) {
  if (empty()) return;
  const pg::Table table(table_, NoLock);
  const Relation relation = table;
  const pg::LatestSnapshot snapshot;
  const Snapshot after = pg::call(GetActiveSnapshot);
  SnapshotData before = *after;
  before.curcid = first;
  TupleTableSlot* slot = pg::call(table_slot_create, relation, nullptr);
  TableScanDesc scan = pg::call(table_beginscan, relation, SnapshotAny, 0, nullptr);
  // Moves to the next row that only one of the snapshots sees, and returns its weight, or 0 at the end of the table.
  const auto next_change = [&] {
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
      CHECK_FOR_INTERRUPTS();
      const bool is_there = table_tuple_satisfies_snapshot(relation, slot, after);
      if (is_there != table_tuple_satisfies_snapshot(relation, slot, &before)) return is_there ? 1 : -1;
    }
    return 0;
  };
  pg::Arena scratch;
  while (const int weight = pg::call(next_change)) {
    const pg::Use per_row(scratch);
    record(read(slot), weight);
    scratch.reset();
  }
  pg::call(table_endscan, scan);
  pg::call(ExecDropSingleTupleTableSlot, slot);
  // Mark the command ID as used, so that the next statement gets a later one; see complete_before.
  pg::call(GetCurrentCommandId, true);
}

// Emptying a whole source leaves nothing worth keeping, so its views are rebuilt. Emptying one partition costs
// what deleting its rows costs.
void Routes::truncating(Relation table) {
  // Logical replication truncates without running a command.
  fetch_large_values();
  const Oid oid = RelationGetRelid(table);
  const bool whole = !table->rd_rel->relhassubclass &&
                     std::all_of(routes_.begin(), routes_.end(),
                                 [&](const Route& route) { return route.layout->source.relation == oid; });
  if (whole) return note_all_replaced();
  record_all(oid, -1);
  note_truncating(oid, pg::trigger_depth());
}

void Routes::note_all_replaced() const {
  for (const Route& route : routes_) note_replaced(route.layout->source.relation);
}

}  // namespace ivm::capture

IVM_FUNCTION(ivm_capture) {
  using namespace ivm;
  if (!CALLED_AS_TRIGGER(fcinfo))
    pg::raise(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "ivm.capture() can only be called as a trigger",
              "There is no need to call it: an incremental view creates its own triggers.");
  const auto& event = *reinterpret_cast<const TriggerData*>(fcinfo->context);
  // Ignore a trigger that a user has made on this function, which would count every row twice. fn_extra remembers that
  // the check has passed, for the other rows of the statement.
  if (fcinfo->flinfo->fn_extra == nullptr && !catalog::is_capture_trigger(*event.tg_trigger)) return 0;
  fcinfo->flinfo->fn_extra = fcinfo->flinfo;

  const Oid table = RelationGetRelid(event.tg_relation);
  constexpr auto kTrigger = capture::Routes::Caller::kTrigger;
  if (TRIGGER_FIRED_BY_UPDATE(event.tg_event)) {
    capture::Routes::of_written(table).record(event.tg_trigslot, event.tg_newslot, kTrigger);
  } else if (TRIGGER_FIRED_BY_INSERT(event.tg_event)) {
    capture::Routes::of_written(table).record(nullptr, event.tg_trigslot, kTrigger);
  } else if (TRIGGER_FIRED_BY_DELETE(event.tg_event)) {
    capture::Routes::of_written(table).record(event.tg_trigslot, nullptr, kTrigger);
  } else {
    capture::Routes::of(table)->truncating(event.tg_relation);
  }
  return 0;
}
