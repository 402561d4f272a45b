#include "mirror/record.hpp"

#include <charconv>

#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "maintain/wake.hpp"
#include "mirror/requests.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "rows/lag.hpp"

extern "C" {
#include "catalog/pg_authid.h"
}

namespace ivm::mirror {
namespace {

constexpr const char* kTriggerName = "ivm_mirror";
constexpr int16 kEvents = TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE;

Oid trigger_function() { return catalog::own_function("note_mirror_write"); }

std::optional<int64> parse_number(std::string_view text, int64 most) {
  int64 number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0 || number > most) return std::nullopt;
  return number;
}

rows::Value field(HeapTuple tuple, TupleDesc columns, int number) {
  rows::Value value;
  value.datum = pg::call([&] { return heap_getattr(tuple, number, columns, &value.null); });
  return value;
}

std::optional<Options> options_in(std::string_view bytes) {
  std::vector<std::string_view> arguments;
  for (size_t end = 0; (end = bytes.find('\0')) != std::string_view::npos; bytes.remove_prefix(end + 1))
    arguments.push_back(bytes.substr(0, end));
  if (arguments.size() != 3) return std::nullopt;
  const auto lag = parse_number(arguments[0], rows::kLongestLag),
             columns = parse_number(arguments[2], MaxHeapAttributeNumber);
  if (!lag || !columns) return std::nullopt;
  return Options{*lag, std::string(arguments[1]), *columns};
}

std::optional<Oid> view_in(rows::Value condition) {
  if (condition.null) return std::nullopt;
  void* tree = pg::call([&] { return stringToNode(TextDatumGetCString(condition.datum)); });
  const FuncExpr* call = IVM_AS(FuncExpr, tree);
  if (call == nullptr || call->funcid != catalog::own_function("is_mirror_of")) return std::nullopt;
  const Const* view = IVM_AS(Const, linitial(call->args));
  if (view == nullptr || view->constisnull) return std::nullopt;
  return DatumGetObjectId(view->constvalue);
}

bool claims_to_be_record(HeapTuple tuple) {
  const auto& row = pg::form<FormData_pg_trigger>(tuple);
  return !row.tgisinternal && row.tgfoid == trigger_function();
}

// Anyone can write such a trigger by hand, so all of it is checked.
std::optional<Record> parse_record(HeapTuple tuple, TupleDesc columns) {
  const auto& row = pg::form<FormData_pg_trigger>(tuple);
  if (!claims_to_be_record(tuple) || row.tgtype != kEvents || row.tgattr.dim1 != 0) return std::nullopt;
  const std::optional<Oid> view = view_in(field(tuple, columns, Anum_pg_trigger_tgqual));
  const std::optional<Options> options =
      options_in(rows::contents(field(tuple, columns, Anum_pg_trigger_tgargs).datum));
  if (!view || !options) return std::nullopt;
  return Record{row.oid, row.tgrelid, *view, *options};
}

// It also finds a trigger that the running command has just created.
void visit_trigger(Oid trigger, const std::function<void(HeapTuple, TupleDesc)>& visit) {
  pg::scan_catalog(TriggerRelationId, TriggerOidIndexId, {{Anum_pg_trigger_oid, trigger}}, visit, SnapshotSelf);
}

std::vector<Record> records_on(Oid table) {
  std::vector<Record> records;
  pg::scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, {{Anum_pg_trigger_tgrelid, table}},
                   [&](HeapTuple tuple, TupleDesc columns) {
                     if (std::optional<Record> record = parse_record(tuple, columns)) records.push_back(*record);
                   });
  return records;
}

// CREATE TRIGGER needs only the TRIGGER privilege. A restore grants privileges after it has created the triggers, so
// the owner's right to read the view is left for each batch to check.
void check_creator(const Record& record) {
  const std::string table = pg::relation_label(record.table);
  if (!pg::call(pg::owns_relation, record.table, GetUserId())) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of table " + table + " to make it a mirror",
              "Run the statement as the table's owner, or as a member of that role.");
  }
  if (record.view != InvalidOid && pg::call(pg_class_aclcheck, record.view, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied to mirror " + pg::relation_label(record.view),
              "Ask the view's owner for the SELECT privilege.");
  }
  for (const Record& other : records_on(record.table)) {
    if (other.trigger == record.trigger) continue;
    pg::raise(ERRCODE_DUPLICATE_OBJECT, table + " is a mirror already", "First call ivm.unmirror on the table.");
  }
}

void depend_on(Oid trigger, const ObjectAddress& used) {
  const ObjectAddress user{TriggerRelationId, trigger, 0};
  pg::call(recordDependencyOn, &user, &used, DEPENDENCY_AUTO);
}

std::vector<Oid> unwatched_partitions(const Record& record) {
  if (pg::call(get_rel_relkind, record.table) != RELKIND_PARTITIONED_TABLE) return {};
  std::set<Oid> watched{record.table};
  for (const FormData_pg_depend& row : pg::dependants(TriggerRelationId, record.trigger)) {
    if (row.classid != TriggerRelationId) continue;
    visit_trigger(row.objid,
                  [&](HeapTuple tuple, TupleDesc) { watched.insert(pg::form<FormData_pg_trigger>(tuple).tgrelid); });
  }
  std::vector<Oid> tables = pg::with_descendants(record.table);
  std::erase_if(tables, [&](Oid table) { return watched.contains(table); });
  return tables;
}

}  // namespace

std::optional<Record> record_of(Oid table) {
  std::vector<Record> records = records_on(table);
  return records.empty() ? std::nullopt : std::optional(std::move(records.front()));
}

std::vector<Record> records_over(Oid table) {
  std::vector<Record> records;
  for (const Oid ancestor : pg::with_ancestors(table)) {
    if (std::optional<Record> record = record_of(ancestor)) records.push_back(std::move(*record));
  }
  return records;
}

std::vector<Record> all_records() {
  const Oid function = catalog::own_function("is_mirror_of");
  if (function == InvalidOid) return {};
  std::vector<Record> records;
  for (const FormData_pg_depend& row : pg::dependants(ProcedureRelationId, function)) {
    if (row.classid != TriggerRelationId) continue;
    visit_trigger(row.objid, [&](HeapTuple tuple, TupleDesc columns) {
      if (std::optional<Record> record = parse_record(tuple, columns)) records.push_back(std::move(*record));
    });
  }
  return records;
}

std::string position_name(Oid table) { return std::string(log::kMirrorPrefix) + std::to_string(table); }

Oid table_of(const log::Position& position) {
  const std::string_view digits = std::string_view(position.name).substr(log::kMirrorPrefix.size());
  return static_cast<Oid>(parse_number(digits, OID_MAX).value_or(InvalidOid));
}

void create_trigger(const Record& record) {
  const std::string table = pg::relation_sql(record.table);
  const Options& options = record.options;
  pg::run_utility(std::string("CREATE TRIGGER ") + kTriggerName + " AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON " +
                  table + " FOR EACH STATEMENT WHEN (ivm.is_mirror_of(" +
                  pg::quote_text(pg::relation_sql(record.view)) +
                  "::ivm.view_name)) EXECUTE FUNCTION ivm.note_mirror_write('" + std::to_string(options.lag) + "', " +
                  pg::quote_text(options.search_path) + ", '" + std::to_string(options.required_columns) + "')");
  // Loaders write with session_replication_role = replica.
  pg::run_utility("ALTER TABLE ONLY " + table + " ENABLE ALWAYS TRIGGER " + kTriggerName);
  // The worker would do this too, but its short waits for locks do not make an autovacuum give way.
  watch_partitions(record_of(record.table).value());
}

void drop_trigger(const Record& record) {
  const ObjectAddress trigger{TriggerRelationId, record.trigger, 0};
  pg::call(performDeletion, &trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
  pg::call(CommandCounterIncrement);
}

void trigger_created(Oid trigger) {
  std::optional<Record> record;
  visit_trigger(trigger, [&](HeapTuple tuple, TupleDesc columns) {
    if (!claims_to_be_record(tuple) || (record = parse_record(tuple, columns))) return;
    pg::raise(ERRCODE_INVALID_OBJECT_DEFINITION, "ivm.note_mirror_write() is only for the trigger of a mirror",
              "Call ivm.mirror, which creates that trigger.");
  });
  if (!record) return;
  if (record->view != InvalidOid) pg::call(LockRelationOid, record->view, AccessShareLock);
  check_creator(*record);
  if (record->view != InvalidOid) depend_on(trigger, {RelationRelationId, record->view, 0});
  // pg_upgrade carries the positions over, so no resync will follow.
  if (IsBinaryUpgrade) return watch_partitions(*record);
  // CREATE OR REPLACE TRIGGER may have replaced another record. This also takes the position's lock, which keeps the
  // worker from starting before the view's writers can know that they must log.
  erase_positions(record->table);
  if (!catalog::is_incremental(record->view)) {
    return pg::notify(WARNING, "mirror " + pg::relation_label(record->table) + " has no incremental view to follow",
                      "Call ivm.unmirror on the table, and ivm.mirror once the view exists.");
  }
  const pg::LatestSnapshot snapshot;
  // A position is removed when its role is dropped, so it gets the one role that cannot be.
  log::Position{record->view,
                position_name(record->table),
                BOOTSTRAP_SUPERUSERID,
                log::Cursor::now(),
                log::Position::State::kNew,
                GetCurrentTimestamp(),
                ""}
      .save();
  pg::call(CacheInvalidateRelcacheByRelid, record->view);
  // The worker does not exit while a transaction that has written a position is open.
  maintain::wake_worker();
}

void trigger_dropped(Oid trigger) {
  Oid table = InvalidOid;
  visit_trigger(trigger, [&](HeapTuple tuple, TupleDesc) {
    if (claims_to_be_record(tuple)) table = pg::form<FormData_pg_trigger>(tuple).tgrelid;
  });
  if (table == InvalidOid || !log::has_log_tables()) return;
  // The server is about to take this lock. It waits for the worker's batch, and for those who are asking for a resync.
  pg::call(LockRelationOid, table, AccessExclusiveLock);
  erase_positions(table);
}

void erase_positions(Oid table) {
  log::lock_position(InvalidOid, position_name(table));
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(InvalidOid)) {
    if (position.name != position_name(table)) continue;
    for (const log::Position& request : resync_requests(position)) request.erase();
    position.erase();
    if (pg::class_row(position.view)) pg::call(CacheInvalidateRelcacheByRelid, position.view);
  }
}

bool watches_all_partitions(const Record& record) { return unwatched_partitions(record).empty(); }

void watch_partitions(const Record& record) {
  const Oid function = trigger_function();
  for (const Oid partition : unwatched_partitions(record)) {
    const ObjectAddress created = pg::call([&] {
      CreateTrigStmt* statement = makeNode(CreateTrigStmt);
      statement->trigname = pstrdup(kTriggerName);
      statement->timing = TRIGGER_TYPE_AFTER;
      statement->events = kEvents;
      return CreateTriggerFiringOn(statement, nullptr, partition, InvalidOid, InvalidOid, InvalidOid, function,
                                   InvalidOid, nullptr, true, false, TRIGGER_FIRES_ALWAYS);
    });
    depend_on(created.objectId, {TriggerRelationId, record.trigger, 0});
  }
}

}  // namespace ivm::mirror
