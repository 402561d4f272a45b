// The event trigger and the object access hook, which lead each command through the stages in ddl/ddl.hpp.
#include "ddl/ddl.hpp"

#include "capture/changes.hpp"
#include "catalog/bodies.hpp"
#include "catalog/registry.hpp"
#include "catalog/trust.hpp"
#include "ddl/children.hpp"
#include "ddl/compaction.hpp"
#include "ddl/indexes.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/mirrors.hpp"
#include "ddl/names.hpp"
#include "ddl/rebuilds.hpp"
#include "ddl/redefinition.hpp"
#include "ddl/skip.hpp"
#include "maintain/deferred.hpp"
#include "monitor/counters.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_event_trigger.h"
#include "commands/extension.h"
}

namespace ivm::ddl {
namespace {

object_access_hook_type next_hook = nullptr;
// Set while ivm runs DDL of its own.
bool in_own_ddl = false;

// The commands that are running, innermost last. They nest when one calls a function that runs DDL.
std::vector<std::shared_ptr<Command>>& commands() {
  static auto* const stack = new std::vector<std::shared_ptr<Command>>;
  return *stack;
}

// Notes which view a CREATE has made. It refuses one that is created without the event triggers, because nothing would
// maintain it.
void relation_created(Oid oid, Command* command) {
  const pg::Table relation(oid, NoLock);
  const bool view = catalog::is_view_method(relation->rd_rel->relam),
             matview = relation->rd_rel->relkind == RELKIND_MATVIEW;
  if (IsBinaryUpgrade || (!view && (matview || !catalog::is_backing_table_method(relation->rd_rel->relam)))) return;
  // The catalog caches do not have the relation yet.
  const std::string name = std::string("\"") + RelationGetRelationName(relation) + "\"";
  if (!matview) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              name + " cannot have the access method " + pg::call(get_am_name, relation->rd_rel->relam) +
                  ", which is only for materialized views",
              "Use CREATE MATERIALIZED VIEW ... USING incremental.");
  }
  if (command == nullptr || !command->creates || command->view != InvalidOid) {
    pg::raise(
        ERRCODE_FEATURE_NOT_SUPPORTED,
        "incremental view " + name + " cannot be created under EXPLAIN ANALYZE, or with event triggers off",
        "Run CREATE MATERIALIZED VIEW without EXPLAIN, with the event triggers ivm_ddl_start and ivm_ddl_end enabled.");
  }
  command->view = oid;
}

// The relation that a trigger or a rule belongs to. It also finds one that the running command has just created.
Oid relation_of_object(Oid catalog, Oid index, Oid object, const std::function<Oid(HeapTuple)>& read) {
  Oid table = InvalidOid;
  pg::scan_catalog(
      catalog, index, {{1, object}}, [&](HeapTuple tuple, TupleDesc) { table = read(tuple); }, SnapshotSelf);
  return table;
}

void relation_dropped(Oid oid, Command* command) {
  if (catalog::is_incremental(oid)) {
    monitor::drop_counters(oid);
    maintain::drop_positions(oid, maintain::Subscriptions::kDrop);
  }
  const char kind = pg::call(get_rel_relkind, oid);
  if (command == nullptr || (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)) return;
  for (const Oid ancestor : pg::with_ancestors(oid)) {
    if (ancestor == oid || catalog::views_using(RelationRelationId, ancestor).empty()) continue;
    command->altered.insert(ancestor);
    if (command->rows_recorded.contains(oid)) continue;
    // The dropped child's rows can no longer be read, so the views over this ancestor must be rebuilt.
    pg::call(LockRelationOid, ancestor, RowExclusiveLock);
    capture::note_replaced(ancestor);
  }
}

// Stage 2: called for each object that is created, altered or dropped.
void observe(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  const bool created = access == OAT_POST_CREATE, dropped = access == OAT_DROP;
  Command* command = commands().empty() || in_own_ddl ? nullptr : commands().back().get();
  if (catalog == RelationRelationId && column == 0) {
    if (created && !static_cast<ObjectAccessPostCreate*>(argument)->is_internal) relation_created(object, command);
    if (dropped) relation_dropped(object, command);
    // VACUUM FULL and CLUSTER fire no event trigger. They report the exchange of the files as an internal change.
    if (access == OAT_POST_ALTER && commands().empty() && static_cast<ObjectAccessPostAlter*>(argument)->is_internal &&
        catalog::is_incremental(object))
      note_rewritten(object);
  }
  observe_mirrors(access, catalog, object, column);
  if (catalog == RewriteRelationId && created) catalog::link_backing_table(object);
  // pg_upgrade creates event triggers last, when the views have their labels and their owners have their privileges.
  if (catalog == EventTriggerRelationId && created && IsBinaryUpgrade) catalog::record_all_bodies();
  if (command == nullptr) return;
  // The extension is being dropped, and its event triggers with it, so no end event will pop this command.
  if (catalog == ProcedureRelationId && dropped && object == catalog::own_function("on_ddl")) return commands().clear();

  observe_name(*command, catalog, object, column);
  if (catalog == RelationRelationId && (!dropped || column != 0)) {
    command->altered.insert(object);
  } else if (catalog == InheritsRelationId) {
    command->moved.emplace(object, static_cast<ObjectAccessPostAlter*>(argument)->auxiliary_id);
  } else if (catalog == TriggerRelationId) {
    command->triggers_changed.insert(relation_of_object(
        catalog, TriggerOidIndexId, object, [](HeapTuple t) { return pg::form<FormData_pg_trigger>(t).tgrelid; }));
  } else if (catalog == RewriteRelationId && dropped) {
    const Oid view = relation_of_object(catalog, RewriteOidIndexId, object,
                                        [](HeapTuple t) { return pg::form<FormData_pg_rewrite>(t).ev_class; });
    if (catalog::is_incremental(view)) command->tables_to_release.merge(catalog::tables_and_children_named_by(view));
  } else {
    observe_definition(*command, access, catalog, object);
  }
}

void on_object(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_hook != nullptr) next_hook(access, catalog, object, column, argument);
  if (access == OAT_POST_CREATE || access == OAT_POST_ALTER || access == OAT_DROP)
    pg::entry([&] { observe(access, catalog, object, column, argument); });
}

void start(Node* statement) {
  const auto command = std::make_shared<Command>();
  command->statement = statement;
  command->subtransaction = GetCurrentSubTransactionId();
  commands().push_back(command);
  const pg::Override<bool> own(in_own_ddl, true);
  if (start_skipping(*command)) return;
  before_index_command(statement);
  // A view that stops being incremental keeps its stored rows, so they must be correct first.
  if (has_action(statement, {AT_SetAccessMethod})) run_pending_rebuilds();
  command->trusted = catalog::trusted_before(statement);
  before_view_command(*command);
  before_schema_command(*command);
  before_mirror_command(*command);
}

void end(Node* statement) {
  const pg::Override<bool> own(in_own_ddl, true);
  after_index_command(statement);
  // There may be no Command. CREATE EXTENSION ivm fires only the end event, and a command that commits on its way, such
  // as DETACH CONCURRENTLY, ends in another transaction than it started in.
  if (commands().empty() || commands().back()->statement != statement) return after_concurrent_command(statement);
  const std::shared_ptr<Command> command = std::move(commands().back());
  commands().pop_back();
  pg::call(CommandCounterIncrement);
  if (command->decoy_schema != InvalidOid) return finish_skipping(*command);
  if (creating_extension && !commands().empty()) pass_functions_to(*commands().back(), *command);
  catalog::follow_renames(command->trusted);
  after_mirror_command(*command);
  after_view_command(*command);
  after_schema_command(*command);
}

// Looks the name up again after each wait, because it may have come to mean another relation.
Oid lock_if(bool (*allowed)(Oid relation, Oid role), const RangeVar* name, LOCKMODE mode) {
  const auto find = [&] {
    const Oid oid = pg::call([&] { return RangeVarGetRelid(name, NoLock, true); });
    return oid != InvalidOid && pg::class_row(oid) && pg::call(allowed, oid, GetUserId()) ? oid : InvalidOid;
  };
  for (Oid locked = InvalidOid;;) {
    const Oid oid = find();
    if (oid == locked || oid == InvalidOid || mode == NoLock) return oid;
    pg::call(LockRelationOid, locked = oid, mode);
  }
}

}  // namespace

void install_object_hook() { next_hook = std::exchange(object_access_hook, on_object); }

void abandon_commands(SubTransactionId subtransaction) {
  std::erase_if(commands(), [&](const auto& command) { return command->subtransaction >= subtransaction; });
  if (subtransaction != InvalidSubTransactionId) return;
  forget_pending_rebuilds();
  forget_rewritten();
}

void finish_commands() {
  // A transaction may have made itself read-only after the command that left this work.
  const pg::Override<bool> writable(XactReadOnly, false);
  run_pending_rebuilds();
  compact_backing_tables();
}

std::vector<AlterTableCmd*> actions_of(Node* statement) {
  const AlterTableStmt* alter = IVM_AS(AlterTableStmt, statement);
  return pg::items<AlterTableCmd>(alter != nullptr ? alter->cmds : NIL);
}

bool has_action(Node* statement, std::initializer_list<AlterTableType> kinds) {
  const std::vector<AlterTableCmd*> actions = actions_of(statement);
  return std::any_of(actions.begin(), actions.end(), [&](const AlterTableCmd* action) {
    return std::count(kinds.begin(), kinds.end(), action->subtype) > 0;
  });
}

Oid lock_if_owned(const RangeVar* name, LOCKMODE mode) { return lock_if(pg::owns_relation, name, mode); }

Oid lock_if_refreshable(const RangeVar* name, LOCKMODE mode) { return lock_if(pg::may_refresh, name, mode); }

}  // namespace ivm::ddl

IVM_FUNCTION(ivm_on_ddl) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
    ivm::pg::raise(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED,
                   "ivm.on_ddl() can only be called as an event trigger");
  const auto& event = *reinterpret_cast<const EventTriggerData*>(fcinfo->context);
  (strcmp(event.event, "ddl_command_start") == 0 ? ivm::ddl::start : ivm::ddl::end)(event.parsetree);
  return 0;
}
