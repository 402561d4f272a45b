#include "catalog/backing_tables.hpp"

#include "algebra/sql.hpp"
#include "catalog/indexes.hpp"
#include "catalog/placement.hpp"
#include "catalog/registry.hpp"
#include "catalog/view.hpp"
#include "optimize/keys.hpp"
#include "pg/compat.hpp"
#include "pg/outline.hpp"
#include "plan/layout.hpp"

extern "C" {
#include "commands/extension.h"
}

namespace ivm::catalog {
namespace {

// A role with SELECT on a part cannot read it, but could read its values in pg_stats.
void reset_privileges(Oid part) {
  pg::call([&] {
    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(part));
    int column = Anum_pg_class_relacl;
    bool null = false;
    Datum list = heap_getattr(tuple, column, RelationGetDescr(classes), &null);
    if (!null) {
      Oid* members = nullptr;
      const int count = aclmembers(DatumGetAclP(list), &members);
      updateAclDependencies(RelationRelationId, part, 0, pg::form<FormData_pg_class>(tuple).relowner, count, members, 0,
                            nullptr);
      null = true;
      CatalogTupleUpdate(classes, &tuple->t_self,
                         heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &list, &null));
    }
    table_close(classes, RowExclusiveLock);
    CommandCounterIncrement();
  });
}

std::string backing_table_name(int step) { return "step " + std::to_string(step); }

void create_backing_table(const View& view, int position) {
  const plan::Step& step = view.plan.steps[position];
  algebra::Exprs columns;
  for (const plan::Field& field : plan::fields_of(view.plan, step)) {
    // Never evaluated. The type's own NULL reaches a domain through its array, which would keep ALTER DOMAIN out.
    const algebra::Type& type = *field.type;
    const bool collated = type.collation != pg::call(get_typcollation, type.oid);
    columns.emplace_back("NULL::" + (type.anonymous ? "ivm.box" : type.name) +
                         (collated ? pg::collate_sql(type.collation) : "") + " AS " + field.name);
  }
  const std::string name = free_name(view, view.name, "ivm" + std::to_string(position));
  pg::run_utility("CREATE MATERIALIZED VIEW " + pg::qualify(view.schema, name) + " USING " + kBackingTableMethod +
                  " AS SELECT " + algebra::join(columns, ", ").sql() + " WHERE ivm.part_of('" +
                  std::to_string(view.oid) + "'::regclass, '" + backing_table_name(position) + "') WITH NO DATA");
  const Oid part = pg::call(get_relname_relid, name.c_str(), view.schema);
  reset_privileges(part);
  create_locator(view, part, *step.rel);
  for (const plan::Index& index : step.indexes) {
    algebra::Exprs keys;
    for (const plan::Index::Column& column : index.columns) {
      const std::string field = plan::stored_name(algebra::position(step.rel->cols, column.key.as_column()));
      keys.emplace_back(column.hashed ? "ivm.key_hash(" + field + ")" : field + " " + column.direction);
    }
    algebra::Exprs unbounded;
    for (const algebra::Col col : index.unbounded)
      unbounded.emplace_back(plan::stored_name(algebra::position(step.rel->cols, col)));
    if (keys.empty()) keys.emplace_back("(true)");
    create_index(
        view, part, "key", keys,
        unbounded.empty() ? "" : (index.others ? " WHERE NOT " : " WHERE ") + algebra::all_short(unbounded).sql());
  }
}

// This takes no lock: a rebuild holds the parts exclusively, and readers and writers must not wait for it here.
std::optional<std::map<int, Store>> find_backing_tables(const View& view) {
  if (view.label.layout != view.layout) return std::nullopt;
  std::map<std::string, Oid> existing;
  for (const Oid part : backing_tables_of(view.oid)) {
    if (const auto claim = claim_of(part)) existing[claim->part] = part;
  }
  std::map<int, Store> result;
  for (int position = 0; position < static_cast<int>(view.plan.steps.size()); ++position) {
    const plan::Step& step = view.plan.steps[position];
    if (!step.stored) continue;
    if (!existing.contains(backing_table_name(position))) return std::nullopt;
    const Oid table = existing[backing_table_name(position)];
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
    const bool needs_locator = hash_column != 0 || !identity_of(view, *step.rel).empty();
    if ((needs_locator && store.locator == InvalidOid) || store.other_indexes.size() < step.indexes.size())
      return std::nullopt;
  }
  return result;
}

void drop(Oid relation) {
  const ObjectAddress address{RelationRelationId, relation, 0};
  pg::call(performDeletion, &address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

}  // namespace

std::optional<Stores> find_stores(const View& view) {
  const auto rows = find_rows(view);
  const auto parts = find_backing_tables(view);
  return rows && parts ? std::optional(Stores{*rows, *parts}) : std::nullopt;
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
  // An extension's script may cause a rebuild, and must not come to own what that creates.
  const pg::Override<bool> no_members(creating_extension, false);
  const auto is_outdated = [&](const auto& part) {
    return should_renew_locator(view, part.second, *view.plan.steps[part.first].rel);
  };
  if (const auto parts = find_backing_tables(view); parts && std::none_of(parts->begin(), parts->end(), is_outdated)) {
    for (const auto& [step, store] : *parts) truncate(store.table);
  } else {
    for (const Oid part : backing_tables_of(view.oid)) drop(part);
    for (int step = 0; step < static_cast<int>(view.plan.steps.size()); ++step) {
      if (view.plan.steps[step].stored) create_backing_table(view, step);
    }
  }
  for (const Oid part : backing_tables_of(view.oid)) place_backing_table(part);
  const std::optional<Store> rows = find_rows(view);
  if (!rows) return create_locator(view, view.oid, *view.plan.root);
  // Another layout may have hashed the rows in another way.
  if (rows->locator != InvalidOid &&
      (view.label.layout != view.layout || should_renew_locator(view, *rows, *view.plan.root))) {
    drop(rows->locator);
    pg::call(CommandCounterIncrement);
    create_locator(view, view.oid, *view.plan.root);
  }
}

void drop_stores(Oid view) {
  for (const Oid part : backing_tables_of(view)) drop(part);
  pg::call(LockRelationOid, view, AccessExclusiveLock);
  const Oid locator = describe_store(view, 0).locator;
  if (locator != InvalidOid) drop(locator);
}

std::vector<Oid> backing_tables_of(Oid view) {
  std::vector<Oid> result;
  for (const FormData_pg_depend& row : pg::dependants(RelationRelationId, view)) {
    if (row.classid == RelationRelationId && row.deptype == DEPENDENCY_AUTO && is_backing_table(row.objid))
      result.push_back(row.objid);
  }
  return result;
}

Oid view_of_backing_table(Oid part) {
  const auto claim = claim_of(part);
  return claim ? claim->view : InvalidOid;
}

void link_backing_table(Oid rule) {
  Oid part = InvalidOid;
  const Query* query = nullptr;
  const auto read_rule = [&](HeapTuple tuple, TupleDesc columns) {
    part = pg::form<FormData_pg_rewrite>(tuple).ev_class;
    if (is_backing_table(part)) query = pg::rule_query(tuple, columns);
  };
  pg::scan_catalog(RewriteRelationId, RewriteOidIndexId, {{Anum_pg_rewrite_oid, rule}}, read_rule, SnapshotSelf);
  if (query == nullptr) return;
  const auto claim = claim_of(query);
  if (!claim || query->setOperations != nullptr || query->hasAggs || query->groupingSets != NIL || query->havingQual ||
      !is_incremental(claim->view)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "access method ivm_part is only for the backing tables of incremental views",
              "Use the access method incremental.");
  }
  if (!pg::call(pg::owns_relation, claim->view, GetUserId())) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of materialized view " + pg::relation_label(claim->view));
  }
  // place_backing_table replaces the rule of one that is linked.
  if (std::ranges::count(backing_tables_of(claim->view), part) > 0) return;
  // It would otherwise be moved there, under a name of its creator's choice.
  if (claim->placed && pg::call(get_rel_namespace, part) != own_schema())
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "a backing table that uses ivm.backs() must be created in the schema ivm");
  const ObjectAddress dependent{RelationRelationId, part, 0}, view{RelationRelationId, claim->view, 0};
  pg::call(recordDependencyOn, &dependent, &view, DEPENDENCY_AUTO);
}

void align_backing_tables(Oid view) {
  const pg::ClassRow wanted = pg::class_row(view).value();
  for (const Oid part : backing_tables_of(view)) {
    const pg::ClassRow row = pg::class_row(part).value();
    if (row.relowner != wanted.relowner) pg::call(ATExecChangeOwner, part, wanted.relowner, true, AccessExclusiveLock);
    pg::call(CommandCounterIncrement);
    reset_privileges(part);
    const std::optional<Claim> claim = claim_of(part);
    const Oid schema = claim && claim->placed ? own_schema() : wanted.relnamespace;
    if (row.relnamespace == schema) continue;
    const pg::Table table(part, AccessExclusiveLock);
    pg::call(AlterTableNamespaceInternal, static_cast<Relation>(table), row.relnamespace, schema,
             pg::call(new_object_addresses));
    pg::call(CommandCounterIncrement);
  }
}

}  // namespace ivm::catalog
