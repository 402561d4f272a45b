#include "query/arguments.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "plan/origin.hpp"
#include "query/null_keys.hpp"
#include "query/probe_paths.hpp"
#include "render/queries.hpp"

namespace ivm::query {
namespace {

const plan::Plan* current_plan = nullptr;
bool plans_probes = false;
get_relation_stats_hook_type next_statistics = nullptr;
set_rel_pathlist_hook_type next_paths = nullptr;

double rows_in_class_of(const rows::Rows& rows) {
  const int rows_class = size_class(rows.size());
  return rows_class == 1 ? 1 : std::ldexp(1, 2 * rows_class - 1);
}

void add_argument(QueryEnvironment* environment, size_t position, const rows::Shape& shape, double rows,
                  Tuplestorestate* store) {
  auto* relation = pg::allocate<EphemeralNamedRelationData>();
  relation->md.name = pg::call(pstrdup, render::argument_name(position).data());
  relation->md.tupdesc = shape.descriptor();
  relation->md.enrtype = ENR_NAMED_TUPLESTORE;
  relation->md.enrtuples = rows;
  relation->reldata = store;
  pg::call(register_ENR, environment, relation);
}

// The statistics hook. A delta's column has the same name in the query as in the plan, which knows its source column.
bool supply_statistics(PlannerInfo* root, RangeTblEntry* entry, AttrNumber column, VariableStatData* found) {
  if (current_plan == nullptr || entry->rtekind != RTE_NAMEDTUPLESTORE || column <= 0)
    return next_statistics != nullptr && next_statistics(root, entry, column, found);
  const char* name = strVal(list_nth(entry->eref->colnames, column - 1));
  const plan::Origin origin = pg::entry([&] { return plan::origin_of(*current_plan, name); });
  for (const bool inherited : {true, false}) {
    if (found->statsTuple != nullptr || origin.table == InvalidOid) break;
    found->statsTuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(origin.table),
                                        Int16GetDatum(static_cast<int16>(origin.attribute)), BoolGetDatum(inherited));
  }
  found->freefunc = ReleaseSysCache;
  found->acl_ok = true;  // the owner may read the column, and no row security applies
  return true;
}

// Sets a floor under the row estimates of deltas. New rows may well pass a filter that few old rows pass, and a plan
// that expects no rows can take quadratic time.
void raise_row_estimates(RelOptInfo* relation, const RangeTblEntry* entry) {
  constexpr double kLeastShare = 0.03, kSiftedShare = 0.25;
  double least = 0;
  if (entry->rtekind == RTE_NAMEDTUPLESTORE) least = kLeastShare * relation->tuples;
  // Two deltas may share all their keys or none, and the statistics of their tables cannot tell.
  if (entry->rtekind == RTE_SUBQUERY && relation->subroot != nullptr &&
      strcmp(entry->eref->aliasname, render::kSifted) == 0 && relation->subroot->simple_rel_array != nullptr &&
      relation->subroot->simple_rel_array[1] != nullptr)
    least = kSiftedShare * relation->subroot->simple_rel_array[1]->rows;
  if (least == 0) return;
  relation->rows = std::max(relation->rows, clamp_row_est(least));
  for (int i = 0; i < list_length(relation->pathlist); ++i)
    static_cast<Path*>(list_nth(relation->pathlist, i))->rows = relation->rows;
}

void revise_paths(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  if (current_plan != nullptr && !entry->inh) pg::entry([&] { add_null_key_paths(root, relation); });
  if (plans_probes) pg::entry([&] { prefer_probes(root, relation, *entry); });
  if (next_paths != nullptr) next_paths(root, relation, number, entry);
  if (current_plan != nullptr) raise_row_estimates(relation, entry);
}

// Returns the argument's next row. The node's own tuplestore is empty, and serves only to detect a rescan: a rescan
// rewinds it, so if it is not at its end, reading starts over.
TupleTableSlot* next_row(ScanState* node) {
  const auto& state = *reinterpret_cast<NamedTuplestoreScanState*>(node);
  auto& scan = *reinterpret_cast<ArgumentScans::Scan*>(node->ss_currentScanDesc);
  tuplestore_select_read_pointer(state.relation, state.readptr);
  if (!tuplestore_ateof(state.relation)) {
    tuplestore_advance(state.relation, true);
    scan.reader.emplace(scan.rows);
  }
  TupleTableSlot* slot = ExecClearTuple(node->ss_ScanTupleSlot);
  rows::Row row{};
  if (!pg::entry([&] { return scan.reader && scan.sieve.next(*scan.reader, row); })) return slot;
  for (int i = 0; i < slot->tts_tupleDescriptor->natts; ++i) {
    slot->tts_values[i] = row.values[i];
    slot->tts_isnull[i] = row.nulls[i];
  }
  return ExecStoreVirtualTuple(slot);
}

TupleTableSlot* scan_argument(PlanState* node) {
  return ExecScan(reinterpret_cast<ScanState*>(node), next_row, [](ScanState*, TupleTableSlot*) { return true; });
}

bool find_scans(PlanState* node, List** found) {
  if (node == nullptr) return false;
  if (IsA(node, NamedTuplestoreScanState)) *found = lappend(*found, node);
  return planstate_tree_walker(node, IVM_CALLBACK(bool, find_scans), found);
}

}  // namespace

QueryEnvironment* environment_of(Arguments arguments) {
  QueryEnvironment* environment = pg::call(create_queryEnv);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i]) add_argument(environment, i, arguments[i]->shape(), rows_in_class_of(*arguments[i]), nullptr);
  }
  return environment;
}

QueryEnvironment* environment_of(std::span<const rows::ShapePtr> shapes) {
  QueryEnvironment* environment = pg::call(create_queryEnv);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i]) add_argument(environment, i, *shapes[i], 1, nullptr);
  }
  return environment;
}

// The hooks are never removed, because that would also remove the hooks of any library that was loaded after them.
DeltaStatistics::DeltaStatistics(const plan::Plan& plan, bool probing)
    : plan_(current_plan, &plan), probing_(plans_probes, probing) {
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  next_statistics = std::exchange(get_relation_stats_hook, supply_statistics);
  next_paths = std::exchange(set_rel_pathlist_hook, revise_paths);
}

ArgumentStores::ArgumentStores(Arguments arguments, bool copied) : environment_(pg::call(create_queryEnv)) {
  Tuplestorestate* store = nullptr;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i]) continue;
    const rows::Rows& rows = *arguments[i];
    if (copied || store == nullptr) store = pg::call(tuplestore_begin_heap, false, false, work_mem);
    add_argument(environment_, i, rows.shape(), rows_in_class_of(rows), store);
    if (!copied) continue;
    copies_.push_back(store);
    rows::Rows::Reader reader(rows);
    for (rows::Row row{}; reader.next(row); pg::check_interrupts()) {
      pg::call(tuplestore_putvalues, store, rows.shape().descriptor(), const_cast<Datum*>(row.values),
               const_cast<bool*>(row.nulls));
    }
  }
}

ArgumentStores::~ArgumentStores() noexcept(false) {
  if (unwinding_) return;
  for (Tuplestorestate* store : copies_) pg::call(tuplestore_end, store);
}

ArgumentScans::ArgumentScans(const QueryDesc& query, Arguments arguments) {
  if (arguments.empty()) return;
  List* found = NIL;
  pg::call([&] {
    find_scans(query.planstate, &found);
    for (int i = 0; i < list_length(query.estate->es_subplanstates); ++i)
      find_scans(static_cast<PlanState*>(list_nth(query.estate->es_subplanstates, i)), &found);
  });
  for (ScanState* node : pg::items<ScanState>(found)) {
    const size_t position = std::stoul(reinterpret_cast<const NamedTuplestoreScan*>(node->ps.plan)->enrname + 1);
    scans_.push_back({*arguments[position], Sieve(node->ps.plan->qual), std::nullopt});
    node->ss_currentScanDesc = reinterpret_cast<TableScanDesc>(&scans_.back());
    ExecSetExecProcNode(&node->ps, scan_argument);
  }
}

}  // namespace ivm::query
