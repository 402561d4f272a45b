#include "catalog/backing_tables.hpp"

#include "algebra/sql.hpp"
#include "catalog/access.hpp"
#include "catalog/indexes.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "catalog/view.hpp"
#include "optimize/keys.hpp"
#include "pg/compat.hpp"
#include "pg/matviews.hpp"
#include "pg/outline.hpp"
#include "plan/layout.hpp"

extern "C" {
#include "commands/extension.h"
}

namespace ivm::catalog {
namespace {

// How the query of a backing table names its step. This text is stored.
std::string step_name(int step) { return "step " + std::to_string(step); }

void create_backing_table(const View& view, int position) {
  const plan::Step& step = view.plan.steps[position];
  algebra::Exprs columns;
  for (const plan::Field& field : plan::fields_of(view.plan, step)) {
    // These NULLs are never evaluated, and only give the columns their types. Type::null is not used, because it casts
    // to a domain through the domain's array type, and that dependency would make ALTER DOMAIN fail.
    const algebra::Type& type = *field.type;
    const bool collated = type.collation != pg::call(get_typcollation, type.oid);
    columns.emplace_back("NULL::" + (type.anonymous ? "ivm.box" : type.name) +
                         (collated ? pg::collate_sql(type.collation) : "") + " AS " + field.name);
  }
  const std::string name = unused_name(view, view.name, "ivm" + std::to_string(position));
  pg::run_utility("CREATE MATERIALIZED VIEW " + pg::qualify(view.schema, name) + " USING " + kBackingTableMethod +
                  " AS SELECT " + algebra::join(columns, ", ").sql() + " WHERE ivm.part_of('" +
                  std::to_string(view.oid) + "'::regclass, '" + step_name(position) + "') WITH NO DATA");
  const Oid table = pg::call(get_relname_relid, name.c_str(), view.schema);
  reset_privileges(table);
  create_locator(view, table, *step.rel);
  if (step.strategy == plan::Strategy::kSweepWindow) create_sequence_index(view, table, *step.rel);
  for (const plan::Index& index : step.indexes) create_key_index(view, table, *step.rel, index);
}

// Returns the backing tables by step, unless one is missing or does not fit the plan. It takes no lock, because a
// rebuild locks the backing tables exclusively, and readers and writers must not wait for it here.
std::optional<std::map<int, Store>> find_backing_tables(const View& view) {
  if (view.label.layout != view.layout) return std::nullopt;
  std::map<std::string, Oid> existing;
  for (const Oid table : backing_tables_of(view.oid)) {
    if (const auto marker = marker_of(table)) existing[marker->step_name] = table;
  }
  std::map<int, Store> result;
  for (int position = 0; position < static_cast<int>(view.plan.steps.size()); ++position) {
    const plan::Step& step = view.plan.steps[position];
    if (!step.stored) continue;
    if (!existing.contains(step_name(position))) return std::nullopt;
    const Oid table = existing[step_name(position)];
    const auto attributes = pg::attributes_of(table);
    const std::vector<plan::Field> fields = plan::fields_of(view.plan, step);
    if (attributes.size() != fields.size()) return std::nullopt;
    AttrNumber hash_column = 0;
    for (int i = 0; i < static_cast<int>(fields.size()); ++i) {
      const Oid wanted = fields[i].type->anonymous ? own_type("box") : fields[i].type->oid;
      if (attributes[i] != std::pair(fields[i].name, wanted)) return std::nullopt;
      if (fields[i].name == "hash") hash_column = static_cast<AttrNumber>(i + 1);
    }
    Store& store = result[position] = describe_store(table, hash_column);
    store.often_updated = hash_column != 0;
    store.has_readers = view.twin_of == InvalidOid;
    if (step.strategy == plan::Strategy::kSweepWindow) {
      store.sequence_index = find_sequence_index(table, *step.rel);
      if (store.sequence_index == InvalidOid) return std::nullopt;
    }
    const bool needs_locator = hash_column != 0 || !identity_of(view, *step.rel).empty();
    if ((needs_locator && store.locator == InvalidOid) || store.other_indexes.size() < step.indexes.size())
      return std::nullopt;
  }
  return result;
}

}  // namespace

std::optional<Stores> find_stores(const View& view) {
  const auto rows = find_rows(view);
  const auto tables = find_backing_tables(view);
  return rows && tables ? std::optional(Stores{*rows, *tables}) : std::nullopt;
}

bool try_lock_backing_table(Oid table, Snapshot snapshot) {
  if (!pg::call(ConditionalLockRelationOid, table, AccessShareLock)) return false;
  const auto row = pg::class_row(table);
  return row && !row->written_after(snapshot);
}

// A role with SELECT on a backing table could not query it, but could read its values in pg_stats.
void reset_privileges(Oid table) {
  pg::call([&] {
    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    int column = Anum_pg_class_relacl;
    bool null = false;
    Datum list = heap_getattr(tuple, column, RelationGetDescr(classes), &null);
    if (!null) {
      Oid* members = nullptr;
      const int count = aclmembers(DatumGetAclP(list), &members);
      updateAclDependencies(RelationRelationId, table, 0, pg::form<FormData_pg_class>(tuple).relowner, count, members,
                            0, nullptr);
      null = true;
      CatalogTupleUpdate(classes, &tuple->t_self,
                         heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &list, &null));
    }
    table_close(classes, RowExclusiveLock);
    CommandCounterIncrement();
  });
}

void truncate(Oid table) {
  const pg::Table relation(table, AccessExclusiveLock);
  pg::call(pg::truncate_table, static_cast<Relation>(relation));
  pg::call(CommandCounterIncrement);
}

void reset_stores(const View& view) {
  const pg::AsRole owner(view.owner);
  pg::Settings settings = pg::portable_settings();
  const Oid tablespace = pg::call(get_rel_tablespace, view.oid);
  settings["default_tablespace"] = tablespace != InvalidOid ? pg::call(get_tablespace_name, tablespace) : "";
  const pg::WithSettings pinned(settings);
  // An extension's script may cause a rebuild. The tables that the rebuild creates must not become members of that
  // extension.
  const pg::Override<bool> no_members(creating_extension, false);
  const auto is_outdated = [&](const auto& entry) {
    return should_renew_locator(view, entry.second, *view.plan.steps[entry.first].rel);
  };
  if (const auto tables = find_backing_tables(view);
      tables && std::none_of(tables->begin(), tables->end(), is_outdated)) {
    for (const auto& [step, store] : *tables) truncate(store.table);
  } else {
    for (const Oid table : backing_tables_of(view.oid)) pg::drop_relation(table);
    for (int step = 0; step < static_cast<int>(view.plan.steps.size()); ++step) {
      if (view.plan.steps[step].stored) create_backing_table(view, step);
    }
  }
  for (const Oid table : backing_tables_of(view.oid)) place_backing_table(table);
  const std::optional<Store> rows = find_rows(view);
  if (!rows) return create_locator(view, view.oid, *view.plan.root);
  // Another layout may have hashed the rows in another way.
  if (rows->locator != InvalidOid &&
      (view.label.layout != view.layout || should_renew_locator(view, *rows, *view.plan.root))) {
    pg::drop_relation(rows->locator);
    create_locator(view, view.oid, *view.plan.root);
  }
}

void drop_stores(Oid view) {
  for (const Oid table : backing_tables_of(view)) pg::drop_relation(table);
  pg::call(LockRelationOid, view, AccessExclusiveLock);
  const Oid locator = describe_store(view, 0).locator;
  if (locator != InvalidOid) pg::drop_relation(locator);
}

std::vector<Oid> backing_tables_of(Oid view) {
  std::vector<Oid> result;
  for (const FormData_pg_depend& row : pg::dependants(RelationRelationId, view)) {
    if (row.classid == RelationRelationId && row.deptype == DEPENDENCY_AUTO && is_backing_table(row.objid))
      result.push_back(row.objid);
  }
  return result;
}

Oid backing_table_of(Oid view, int step) {
  for (const Oid table : backing_tables_of(view)) {
    if (const auto marker = marker_of(table); marker && marker->step_name == step_name(step)) return table;
  }
  return InvalidOid;
}

Oid view_of_backing_table(Oid table) {
  const auto marker = marker_of(table);
  return marker ? marker->view : InvalidOid;
}

void link_backing_table(Oid rule) {
  Oid table = InvalidOid;
  const Query* query = nullptr;
  const auto read_rule = [&](HeapTuple tuple, TupleDesc columns) {
    table = pg::form<FormData_pg_rewrite>(tuple).ev_class;
    if (is_backing_table(table)) query = pg::rule_query(tuple, columns);
  };
  pg::scan_catalog(RewriteRelationId, RewriteOidIndexId, {{Anum_pg_rewrite_oid, rule}}, read_rule, SnapshotSelf);
  if (query == nullptr) return;
  const auto marker = marker_of(query);
  if (!marker || query->setOperations != nullptr || query->hasAggs || query->groupingSets != NIL || query->havingQual ||
      !is_incremental(marker->view)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              pg::relation_label(table) +
                  " cannot have the access method ivm_part, which is only for the backing tables that ivm creates",
              "Use CREATE MATERIALIZED VIEW ... USING incremental.");
  }
  check_owner(marker->view);
  // The table is already linked if the new rule comes from place_backing_table.
  if (std::ranges::count(backing_tables_of(marker->view), table) > 0) return;
  // Otherwise align_backing_tables would move the table into the schema ivm, under a name that its creator chose.
  if (marker->placed && pg::call(get_rel_namespace, table) != own_schema()) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "a backing table of " + pg::relation_label(marker->view) +
                  " that uses ivm.backs() must be created in the schema ivm",
              "Leave this statement out. REFRESH MATERIALIZED VIEW " + pg::relation_sql(marker->view) +
                  " creates the backing tables that the view needs.");
  }
  const ObjectAddress dependent{RelationRelationId, table, 0}, view{RelationRelationId, marker->view, 0};
  pg::call(recordDependencyOn, &dependent, &view, DEPENDENCY_AUTO);
}

void align_backing_tables(Oid view) {
  const pg::ClassRow wanted = pg::class_row(view).value();
  for (const Oid table : backing_tables_of(view)) {
    const pg::ClassRow row = pg::class_row(table).value();
    if (row.relowner != wanted.relowner) pg::call(ATExecChangeOwner, table, wanted.relowner, true, AccessExclusiveLock);
    pg::call(CommandCounterIncrement);
    reset_privileges(table);
    const std::optional<Marker> marker = marker_of(table);
    const Oid schema = marker && marker->placed ? own_schema() : wanted.relnamespace;
    if (row.relnamespace == schema) continue;
    const pg::Table relation(table, AccessExclusiveLock);
    pg::call(AlterTableNamespaceInternal, static_cast<Relation>(relation), row.relnamespace, schema,
             pg::call(new_object_addresses));
    pg::call(CommandCounterIncrement);
  }
}

}  // namespace ivm::catalog
