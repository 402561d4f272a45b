#include "ddl/lifecycle.hpp"

#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "feed/feed.hpp"
#include "frontend/context.hpp"
#include "maintain/commit.hpp"
#include "pg/config.hpp"
#include "pg/lock_set.hpp"

namespace ivm::ddl {

namespace {

// Waits for all writers of the relations, who take them in any order.
void lock_together(const std::vector<Oid>& relations) {
  std::vector<pg::Lock> locks;
  locks.reserve(relations.size());
  for (const Oid relation : relations) locks.push_back(pg::Lock::on_relation(relation, ShareRowExclusiveLock));
  pg::LockSet().acquire(locks);
}

// TRIGGER is the right to make a table's writers wait. Anyone can have an unpopulated or suspended view without it.
bool may_hold_up_writers(Oid role, Oid view) {
  const std::set<Oid> tables = tables_named_by(view);
  return std::all_of(tables.begin(), tables.end(),
                     [&](Oid table) { return pg::call(pg_class_aclcheck, table, role, ACL_TRIGGER) == ACLCHECK_OK; });
}

bool owner_may_hold_up_writers(Oid view) {
  const std::optional<pg::ClassRow> row = pg::class_row(view);
  return row && may_hold_up_writers(row->relowner, view);
}

void admit_source(Oid source) {
  if (!catalog::is_populated(source)) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(source) + " has not been populated",
              "Use the REFRESH MATERIALIZED VIEW command on it first.");
  }
  frontend::admit_storage(source);
}

}  // namespace

void populate(Oid oid, Rows rows, bool capturing) {
  pg::call(CommandCounterIncrement);
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*view);
  if (const auto privilege = catalog::missing_privilege(*view)) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "permission denied: the owner of incremental view " + pg::relation_label(oid) + " needs " + *privilege);
  }
  if (!capturing) lock_together(catalog::sources_of(*view));
  pg::call(LockRelationOid, oid, ExclusiveLock);
  std::vector<Oid> busy;
  for (const Oid source : catalog::sources_of(*view, capturing ? AccessShareLock : ShareRowExclusiveLock)) {
    admit_source(source);
    catalog::ensure_triggers(source);
    if (!capturing) pg::call(CacheInvalidateRelcacheByRelid, source);
    // A statement that is still running has written rows that the build will see, and will report them afterwards.
    if (pg::is_being_written(source)) busy.push_back(source);
  }
  if (!catalog::is_populated(oid)) catalog::set_populated(oid, true);
  catalog::align_backing_tables(oid);
  maintain::build_for_command(*view, rows == Rows::kEmpty);
  for (const Oid source : busy) {
    for (const Oid scanned : pg::with_ancestors(source)) capture::note_replaced(scanned);
  }
  if (rows == Rows::kEmpty) {
    feed::record_for_subscribers(oid, 1);
    capture::note_replaced(oid);
  }
  for (const Oid reader : catalog::views_using(RelationRelationId, oid)) resume(reader);
}

void resume(Oid view) {
  if (!catalog::is_suspended(view)) return;
  // Two transactions may each remove one of the last two obstacles. The second must see the work of the first. But an
  // owner without the right must not be able to make this command wait.
  if (owner_may_hold_up_writers(view)) {
    pg::call(LockRelationOid, view, AccessExclusiveLock);
  } else if (!pg::call(ConditionalLockRelationOid, view, AccessExclusiveLock)) {
    return;
  }
  const auto ready = [&] { return catalog::is_suspended(view) && !catalog::obstacle(*catalog::load_view(view)); };
  if (!ready()) return;
  lock_together(catalog::sources_of(*catalog::load_view(view)));
  if (!ready()) return;
  feed::record_for_subscribers(view, -1);
  catalog::truncate(view);
  populate(view, Rows::kEmpty, false);
}

void exclude_writers(const std::set<Oid>& views) {
  // Writers reach the views above too, and through the views below.
  std::set<Oid> above, below, tables;
  for (std::vector<Oid> pending(views.begin(), views.end()); !pending.empty();) {
    const Oid view = pending.back();
    pending.pop_back();
    if (!catalog::is_populated(view) && !catalog::is_suspended(view)) continue;
    if (!owner_may_hold_up_writers(view) && !may_hold_up_writers(GetUserId(), view)) continue;
    if (!above.insert(view).second) continue;
    for (const Oid reader : catalog::views_using(RelationRelationId, view)) pending.push_back(reader);
  }
  for (std::vector<Oid> pending(above.begin(), above.end()); !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    if (!catalog::is_incremental(relation)) {
      tables.insert(relation);
    } else if (below.insert(relation).second) {
      for (const Oid source : tables_beneath(relation)) pending.push_back(source);
    }
  }
  lock_together({tables.begin(), tables.end()});
}

std::set<Oid> tables_named_by(Oid view) {
  std::set<Oid> result, seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    for (const Oid used : catalog::relations_in_rule_of(current)) {
      if (!seen.insert(used).second) continue;
      const char kind = pg::call(get_rel_relkind, used);
      if (kind == RELKIND_VIEW) pending.push_back(used);
      if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_MATVIEW) result.insert(used);
    }
  }
  return result;
}

std::set<Oid> tables_beneath(Oid view) {
  std::set<Oid> result;
  for (const Oid named : tables_named_by(view)) {
    for (const Oid table : pg::with_descendants(named)) result.insert(table);
  }
  return result;
}

void check_views_per_table(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    // Anyone can create an unpopulated view, and no commit locks one.
    const std::set<Oid> views = catalog::views_using(RelationRelationId, table);
    const auto counts = [&](Oid other) { return other == view.oid || catalog::is_populated(other); };
    if (std::count_if(views.begin(), views.end(), counts) <= pg::config().max_views_per_table) continue;
    pg::raise(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
              pg::relation_label(table) + " cannot have more than " + std::to_string(pg::config().max_views_per_table) +
                  " incremental views",
              "Each commit locks all of them. Merge some views, or raise ivm.max_views_per_table together with "
              "max_locks_per_transaction.");
  }
}

}  // namespace ivm::ddl
