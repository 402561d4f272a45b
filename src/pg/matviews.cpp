#include "pg/matviews.hpp"

#include "pg/catalog.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "pg/session.hpp"

extern "C" {
#include "access/attmap.h"
#include "commands/view.h"
#include "parser/parse_utilcmd.h"
}

namespace ivm::pg {
namespace {

void take_storage(Oid relation, const ClassRow& from) {
  edit_class_row(relation, [&](FormData_pg_class& row) {
    row.relfilenode = from.relfilenode;
    row.reltablespace = from.reltablespace;
    row.reltoastrelid = from.reltoastrelid;
    row.relfrozenxid = from.relfrozenxid;
    row.relminmxid = from.relminmxid;
    row.relpages = from.relpages;
    row.reltuples = from.reltuples;
    row.relallvisible = from.relallvisible;
#if PG_VERSION_NUM >= 180000
    row.relallfrozen = from.relallfrozen;
#endif
  });
  if (from.reltoastrelid != InvalidOid)
    call(changeDependencyFor, RelationRelationId, from.reltoastrelid, RelationRelationId, from.oid, relation);
}

void give_domain(Oid view, AttrNumber number, Oid domain) {
  if (!call(may_use_type, domain, GetUserId())) call(aclcheck_error_type, ACLCHECK_NO_PRIV, domain);
  const ObjectAddress user{RelationRelationId, view, number}, used{TypeRelationId, domain, 0};
  call(recordDependencyOn, &user, &used, DEPENDENCY_NORMAL);
  edit_column(view, number, [&](FormData_pg_attribute& column) {
    column.atttypid = domain;
    column.atttypmod = -1;
  });
  call(CommandCounterIncrement);
}

// Call it through pg::call.
Oid define_index(Oid table, IndexStmt* statement, bool skip_build) {
  const ObjectAddress made = DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
                                         /*total_parts=*/-1,
#endif
                                         /*is_alter_table=*/false, /*check_rights=*/false,
                                         /*check_not_in_use=*/false, skip_build, /*quiet=*/true);
  CommandCounterIncrement();
  return made.objectId;
}

}  // namespace

Query* definition_of(Oid view) {
  Query* query = rule_query_of(view);
#if PG_VERSION_NUM < 160000
  // StoreViewQuery puts two entries, OLD and NEW, in front of the range table.
  call(OffsetVarNodes, node(query), -2, 0);
  query->rtable = call(list_copy_tail, query->rtable, 2);
#endif
  return query;
}

void store_definition(Oid view, const Query* query) {
  call(StoreViewQuery, view, copy(query), /*replace=*/true);
  call(CommandCounterIncrement);
}

std::vector<TargetEntry*> results_of(const Query* query) {
  std::vector<TargetEntry*> results = items<TargetEntry>(query->targetList);
  std::erase_if(results, [](const TargetEntry* entry) { return entry->resjunk; });
  return results;
}

void alter_as_table(Oid view, const std::string& actions) {
  const auto set_kind = [&](char kind) {
    edit_class_row(view, [&](FormData_pg_class& row) { row.relkind = kind; });
    call(CommandCounterIncrement);
  };
  set_kind(RELKIND_RELATION);
  run_utility("ALTER TABLE " + relation_sql(view) + " " + actions);
  set_kind(RELKIND_MATVIEW);
}

// A column is added with a domain's base type at first. The server would otherwise give the old rows the domain's
// default, and rewrite them to check its constraints.
void append_columns(Oid view, const Query* query) {
  std::vector<TargetEntry*> added = results_of(query);
  added.erase(added.begin(), added.begin() + class_row(view).value().relnatts);
  if (added.empty()) return;
  const WithSettings portable(portable_settings());
  std::string actions;
  for (const TargetEntry* result : added) {
    const Node* value = node(result->expr);
    int32 typmod = call(exprTypmod, value);
    const Oid type = call(getBaseTypeAndTypmod, call(exprType, value), &typmod);
    actions += (actions.empty() ? "ADD " : ", ADD ") + quote(result->resname) + " " + type_sql(type, typmod) +
               collate_sql(call(exprCollation, value));
  }
  alter_as_table(view, actions);
  for (const TargetEntry* result : added) {
    const Oid type = call(exprType, node(result->expr));
    if (type != call(get_atttype, view, result->resno)) give_domain(view, result->resno, type);
  }
}

void copy_column_storage(Oid from, Oid to) {
  const Table source(from, AccessShareLock);
  for (int i = 0; i < source->rd_att->natts; ++i) {
    const FormData_pg_attribute wanted = *TupleDescAttr(source->rd_att, i);
    if (wanted.attlen != -1) continue;
    edit_column(to, wanted.attnum, [&](FormData_pg_attribute& column) {
      column.attstorage = wanted.attstorage;
      column.attcompression = wanted.attcompression;
    });
  }
  call(CommandCounterIncrement);
}

void set_access_method(Oid relation, Oid method) {
  if (class_row(relation).value().relam == method) return;
  edit_class_row(relation, [&](FormData_pg_class& row) { row.relam = method; });
  call(deleteDependencyRecordsForClass, RelationRelationId, relation, AccessMethodRelationId, char{DEPENDENCY_NORMAL});
  const ObjectAddress user{RelationRelationId, relation, 0}, used{AccessMethodRelationId, method, 0};
  call(recordDependencyOn, &user, &used, DEPENDENCY_NORMAL);
  call(CommandCounterIncrement);
}

Oid clone_index(Oid index, Oid table) {
  const Table source(index, AccessShareLock);
  const int16 width = class_row(source->rd_index->indrelid).value().relnatts;
  return call([&] {
    AttrMap* same = make_attrmap(width);
    for (int16 i = 0; i < width; ++i) same->attnums[i] = static_cast<AttrNumber>(i + 1);
    RangeVar* target = makeRangeVar(get_namespace_name(get_rel_namespace(table)), get_rel_name(table), -1);
    return define_index(table, generateClonedIndexStmt(target, source, same, nullptr), /*skip_build=*/false);
  });
}

void define_unbuilt_index(Oid table, const std::string& sql) {
  auto* statement = castNode(IndexStmt, analyze(sql)->utilityStmt);
  call([&] { define_index(table, transformIndexStmt(table, statement, sql.c_str()), /*skip_build=*/true); });
}

void swap_storage(Oid one, Oid other) {
  const ClassRow first = class_row(one).value(), second = class_row(other).value();
  take_storage(one, second);
  take_storage(other, first);
  call(CommandCounterIncrement);
}

void rename_toast_table(Oid relation, const std::string& suffix) {
  const Oid toast = class_row(relation).value().reltoastrelid;
  if (toast == InvalidOid) return;
  const std::string name = "pg_toast_" + std::to_string(relation) + suffix, index_name = name + "_index";
  call(RenameRelationInternal, toast, name.c_str(), /*is_internal=*/true, /*is_index=*/false);
  for (const IndexOutline& index : indexes_of(toast)) {
    if (index.valid) call(RenameRelationInternal, index.oid, index_name.c_str(), true, true);
  }
  call(CommandCounterIncrement);
}

void drop_relation(Oid relation, DropBehavior behavior) {
  const ObjectAddress address{RelationRelationId, relation, 0};
  call(performDeletion, &address, behavior, PERFORM_DELETION_INTERNAL);
  call(CommandCounterIncrement);
}

}  // namespace ivm::pg
