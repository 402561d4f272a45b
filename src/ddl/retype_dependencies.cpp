#include "ddl/retype_dependencies.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/foreign_code.hpp"
#include "catalog/registry.hpp"

namespace ivm::ddl {
namespace {

std::vector<FormData_pg_depend> dependants_of_columns(Oid relation, const ColumnNumbers& columns) {
  std::vector<FormData_pg_depend> rows = pg::dependants(RelationRelationId, relation);
  std::erase_if(rows, [&](const auto& row) { return !columns.contains(static_cast<AttrNumber>(row.refobjsubid)); });
  return rows;
}

// The view of any kind whose query has the dependency, or InvalidOid.
Oid dependent_view(const FormData_pg_depend& row) {
  return row.classid == RewriteRelationId ? catalog::relation_of_rule(row.objid) : InvalidOid;
}

// Calls `edit` for each row of pg_depend by which an incremental view depends on the object.
void edit_dependencies(Oid catalog, Oid object, const std::function<void(Relation, HeapTuple)>& edit) {
  const pg::Table table(DependRelationId, RowExclusiveLock);
  pg::scan_catalog(DependRelationId, DependReferenceIndexId,
                   {{Anum_pg_depend_refclassid, catalog}, {Anum_pg_depend_refobjid, object}},
                   [&](HeapTuple row, TupleDesc) {
                     if (catalog::is_incremental(dependent_view(pg::form<FormData_pg_depend>(row))))
                       edit(table, pg::call(heap_copytuple, row));
                   });
  pg::call(CommandCounterIncrement);
}

[[noreturn]] void refuse_dependant(Oid relation, const FormData_pg_depend& row) {
  const Oid view = dependent_view(row);
  const ObjectAddress address{row.classid, row.objid, row.objsubid};
  const bool plain = view != InvalidOid && pg::call(get_rel_relkind, view) == RELKIND_VIEW;
  const std::string name = view != InvalidOid ? (plain ? "view " : "materialized view ") + pg::relation_label(view)
                                              : pg::call(getObjectDescription, &address, false);
  std::string hint = "Drop " + name + " first, and create it again after the change, in the same transaction.";
  const std::set<Oid> readers = view != InvalidOid ? catalog::views_using(RelationRelationId, view) : std::set<Oid>();
  if (!readers.empty()) {
    hint += " Before that, give incremental view " + pg::relation_label(*readers.begin()) +
            " a query that does without it, with CALL ivm.replace(" +
            pg::quote_text(pg::relation_sql(*readers.begin())) + ", query).";
  }
  pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
            std::string("cannot alter type of column \"") +
                pg::call(get_attname, relation, static_cast<AttrNumber>(row.refobjsubid), false) + "\" of " +
                (catalog::is_incremental(relation) ? "incremental view " : "") + pg::relation_label(relation) +
                ", because " + name + " uses it",
            hint);
}

}  // namespace

std::set<Oid> views_naming_columns(Oid relation, const ColumnNumbers& columns) {
  std::set<Oid> views;
  const auto add = [&](const FormData_pg_depend& row) {
    if (const Oid view = dependent_view(row); catalog::is_incremental(view)) views.insert(view);
  };
  for (const FormData_pg_depend& row : dependants_of_columns(relation, columns)) {
    add(row);
    if (row.classid == ConstraintRelationId) std::ranges::for_each(pg::dependants(row.classid, row.objid), add);
  }
  return views;
}

std::set<Oid> tables_linked_to_columns(Oid table, const ColumnNumbers& columns) {
  std::set<Oid> tables;
  const auto add = [&](HeapTuple tuple, TupleDesc) {
    const auto& key = pg::form<FormData_pg_constraint>(tuple);
    if (key.contype == CONSTRAINT_FOREIGN) tables.insert({key.conrelid, key.confrelid});
  };
  for (const FormData_pg_depend& row : dependants_of_columns(table, columns)) {
    if (row.classid == ConstraintRelationId)
      pg::scan_catalog(ConstraintRelationId, ConstraintOidIndexId, {{Anum_pg_constraint_oid, row.objid}}, add);
  }
  return tables;
}

void refuse_other_dependants(Oid relation, const ColumnNumbers& columns) {
  const bool incremental = catalog::is_incremental(relation);
  const bool named = incremental || !views_naming_columns(relation, columns).empty();
  for (const FormData_pg_depend& row : dependants_of_columns(relation, columns)) {
    const Oid view = dependent_view(row);
    if (catalog::is_incremental(view)) continue;
    // Indexes and statistics objects depend on a view automatically, and follow its columns.
    if (view == InvalidOid ? incremental && row.deptype == DEPENDENCY_NORMAL
                           : named || !catalog::views_using(RelationRelationId, view).empty())
      refuse_dependant(relation, row);
  }
}

void refuse_foreign_code(Oid view, Oid catalog, const std::set<Oid>& objects) {
  const Oid owner = pg::class_row(view).value().relowner;
  if (pg::call(has_privs_of_role, GetUserId(), owner)) return;
  for (const Oid object : objects) {
    const std::optional<std::string> foreign = catalog::foreign_to(owner, catalog, object);
    if (!foreign) continue;
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "incremental view " + pg::relation_label(view) +
                  " cannot follow the change of type: its owner would run the code of " + *foreign,
              "Run the command as a role that has the privileges of both owners.");
  }
}

void lift_dependencies(Oid relation, const ColumnNumbers& columns) {
  for (const FormData_pg_depend& row : dependants_of_columns(relation, columns)) {
    if (row.classid != ConstraintRelationId) continue;
    edit_dependencies(ConstraintRelationId, row.objid,
                      [](Relation table, HeapTuple own) { pg::call(CatalogTupleDelete, table, &own->t_self); });
  }
  edit_dependencies(RelationRelationId, relation, [&](Relation table, HeapTuple row) {
    int32& column = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row))->refobjsubid;
    if (columns.contains(static_cast<AttrNumber>(std::exchange(column, 0))))
      pg::call(CatalogTupleUpdate, table, &row->t_self, row);
  });
}

}  // namespace ivm::ddl
