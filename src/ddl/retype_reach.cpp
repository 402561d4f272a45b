#include "ddl/retype_reach.hpp"

#include "catalog/backing_tables.hpp"
#include "catalog/dependencies.hpp"
#include "catalog/frozen.hpp"
#include "catalog/registry.hpp"
#include "ddl/ddl.hpp"
#include "ddl/locks.hpp"

namespace ivm::ddl {
namespace {

TableColumns columns_to_retype(Node* statement) {
  TableColumns columns;
  const Oid table = lock_if_owned(castNode(AlterTableStmt, statement)->relation, NoLock);
  const char kind = pg::call(get_rel_relkind, table);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) return columns;
  for (const Oid own : pg::with_descendants(table)) {
    for (const AlterTableCmd* action : actions_of(statement)) {
      if (action->subtype != AT_AlterColumnType) continue;
      if (const AttrNumber number = pg::call(get_attnum, own, action->name); number > 0) columns[own].insert(number);
    }
  }
  return columns;
}

}  // namespace

std::set<Oid> with_views_above(std::set<Oid> views) {
  views.merge(catalog::views_above(views));
  return views;
}

std::set<Oid> views_reached_from(const TableColumns& columns) {
  std::set<Oid> views;
  for (const auto& [table, numbers] : columns) views.merge(views_naming_columns(table, numbers));
  return with_views_above(views);
}

// The tables are locked even if no view reads the columns, because one may be in the making.
TableColumns lock_for_retype(Node* statement) {
  TableColumns columns;
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    columns = columns_to_retype(statement);
    const std::set<Oid> views = views_reached_from(columns);
    for (const auto& [table, numbers] : columns) {
      locks.push_back(pg::Lock::on_relation(table, AccessExclusiveLock));
      if (!views.empty()) pg::add_locks_on(tables_linked_to_columns(table, numbers), AccessExclusiveLock, locks);
    }
    add_locks_against_writers_beneath(views, locks);
    for (const Oid view : views) {
      locks.push_back(pg::Lock::on_relation(view, AccessExclusiveLock));
      pg::add_locks_on(catalog::backing_tables_of(view), AccessExclusiveLock, locks);
      add_locks_to_build(view, catalog::is_deferred(view), locks);
      if (const auto frozen = catalog::frozen_form(view))
        locks.push_back(pg::Lock::on_relation(frozen->history, AccessExclusiveLock));
    }
  });
  return columns;
}

}  // namespace ivm::ddl
