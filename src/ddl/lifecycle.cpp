#include "ddl/lifecycle.hpp"

#include "capture/changes.hpp"
#include "catalog/bodies.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/ddl.hpp"
#include "feed/feed.hpp"
#include "frontend/context.hpp"
#include "log/positions.hpp"
#include "maintain/commit.hpp"
#include "pg/config.hpp"

namespace ivm::ddl {

namespace {

// Waits for all writers of the relations, and blocks new ones. Writers lock tables in any order, so this holds no lock
// while it waits for another.
void lock_together(const std::vector<Oid>& relations) {
  std::vector<pg::Lock> locks;
  locks.reserve(relations.size());
  for (const Oid relation : relations) locks.push_back(pg::Lock::on_relation(relation, ShareRowExclusiveLock));
  pg::LockSet().acquire(locks);
}

pg::Lock catch_up_lock(Oid view) { return {log::position_lock(view, ""), ExclusiveLock}; }

// Whether the role has TRIGGER on all of the view's tables, which is the right to make their writers wait. A role
// without it can still own an unpopulated or suspended view.
bool may_block_writers(Oid role, Oid view) {
  const std::set<Oid> tables = catalog::tables_named_by(view);
  return std::all_of(tables.begin(), tables.end(),
                     [&](Oid table) { return pg::call(pg_class_aclcheck, table, role, ACL_TRIGGER) == ACLCHECK_OK; });
}

bool owner_may_block_writers(Oid view) {
  const std::optional<pg::ClassRow> row = pg::class_row(view);
  return row && may_block_writers(row->relowner, view);
}

void admit_source(Oid view, Oid source) {
  if (!catalog::is_populated(source)) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(source) + " has not been populated",
              "Run REFRESH MATERIALIZED VIEW " + pg::relation_sql(source) + " first, because " +
                  pg::relation_label(view) + " reads it.");
  }
  pg::naming_view(view, [&] { frontend::admit_storage(source); });
}

// Records what the view's functions name, and drops the triggers of the tables that only earlier bodies read.
void record_objects(Oid view, const std::set<frontend::Object>& objects) {
  if (objects.empty() && !catalog::may_inline(view)) return;
  const std::set<Oid> before = catalog::tables_and_children_named_by(view);
  if (!catalog::record_bodies(view, objects)) return;
  const std::set<Oid> after = catalog::tables_and_children_named_by(view);
  for (const Oid table : before) {
    if (!after.contains(table)) catalog::release_triggers(table);
  }
}

}  // namespace

void follow_bodies(const catalog::View& view) {
  check_views_per_table(view);
  // A transaction that has written a table may not have captured the columns that the view reads from now on.
  lock_together(catalog::tables_scanned_by(view));
  pg::call(LockRelationOid, view.oid, ExclusiveLock);
  const std::set<Oid> known = catalog::tables_and_children_named_by(view.oid);
  const bool populated = catalog::is_populated(view.oid);
  for (const Oid source : catalog::tables_scanned_by(view, ShareRowExclusiveLock)) {
    if (populated) admit_source(view.oid, source);
    // A suspended view must not enable triggers that the user has disabled.
    if (populated || (!known.contains(source) && !catalog::needs_triggers(source))) catalog::ensure_triggers(source);
    pg::call(CacheInvalidateRelcacheByRelid, source);
  }
  record_objects(view.oid, view.uses.inlined);
}

void forget_bodies(Oid view) { record_objects(view, {}); }

void populate(Oid oid, Contents contents, Capture capture) {
  pg::call(CommandCounterIncrement);
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*view);
  catalog::check_privileges_of_owner(*view);
  const bool starting = capture == Capture::kStarting || !catalog::bodies_are_recorded(*view);
  if (starting) lock_together(catalog::tables_scanned_by(*view));
  pg::call(LockRelationOid, oid, ExclusiveLock);
  std::vector<Oid> busy;
  for (const Oid source : catalog::tables_scanned_by(*view, starting ? ShareRowExclusiveLock : AccessShareLock)) {
    admit_source(oid, source);
    catalog::ensure_triggers(source);
    if (starting) pg::call(CacheInvalidateRelcacheByRelid, source);
    // A statement that is still running has written rows which the build will see, and which it will capture
    // afterwards. To avoid counting them twice, the views over such a table are rebuilt at commit.
    if (pg::is_being_written(source)) busy.push_back(source);
  }
  if (!catalog::is_populated(oid)) catalog::set_populated(oid, true);
  record_objects(oid, view->uses.inlined);
  catalog::align_backing_tables(oid);
  // A restore has created the backing tables of the plan in the label, and may still be working on them.
  if (contents == Contents::kEmpty && (view->label.layout.empty() || !may_be_restoring())) maintain::renew_plan(*view);
  maintain::build_for_command(*view, contents);
  for (const Oid source : busy) {
    for (const Oid scanned : pg::with_ancestors(source)) capture::note_replaced(scanned);
  }
  if (contents == Contents::kEmpty) {
    feed::record_for_subscribers(oid, 1);
    capture::note_replaced(oid);
  }
  for (const Oid reader : catalog::views_using(RelationRelationId, oid)) resume(reader);
}

void resume(Oid view) {
  if (!catalog::is_suspended(view)) return;
  // Two transactions may each remove one of the last two obstacles. The lock makes the second wait, so that it sees the
  // work of the first. But an owner who lacks TRIGGER must not be able to make this command wait, so such a view stays
  // suspended if it is busy.
  if (owner_may_block_writers(view)) {
    pg::call(LockRelationOid, view, AccessExclusiveLock);
  } else if (!pg::call(ConditionalLockRelationOid, view, AccessExclusiveLock)) {
    return;
  }
  // A restore creates the triggers itself.
  if (const catalog::ViewPtr loaded = catalog::is_suspended(view) ? catalog::load_view(view) : nullptr;
      loaded && !loaded->why_unmaintainable && !catalog::bodies_are_recorded(*loaded) && !may_be_restoring())
    follow_bodies(*loaded);
  const auto ready = [&] { return catalog::is_suspended(view) && !catalog::find_obstacle(*catalog::load_view(view)); };
  if (!ready()) return;
  lock_together(catalog::tables_scanned_by(*catalog::load_view(view)));
  if (!ready()) return;
  feed::record_for_subscribers(view, -1);
  catalog::truncate(view);
  populate(view, Contents::kEmpty, Capture::kStarting);
}

void exclude_writers(const std::set<Oid>& views) {
  // A commit that maintains these views also maintains those above them. Its writes may be to any table beneath either.
  std::set<Oid> above;
  for (std::vector<Oid> pending(views.begin(), views.end()); !pending.empty();) {
    const Oid view = pending.back();
    pending.pop_back();
    if (!catalog::is_populated(view) && !catalog::is_suspended(view)) continue;
    if (!owner_may_block_writers(view) && !may_block_writers(GetUserId(), view)) continue;
    if (!above.insert(view).second) continue;
    for (const Oid reader : catalog::views_using(RelationRelationId, view)) pending.push_back(reader);
  }
  std::vector<pg::Lock> locks;
  for (const Oid relation : catalog::with_relations_beneath(above)) {
    if (catalog::is_deferred(relation)) locks.push_back(catch_up_lock(relation));
    if (!catalog::is_incremental(relation)) locks.push_back(pg::Lock::on_relation(relation, ShareRowExclusiveLock));
  }
  pg::LockSet().acquire(locks);
}

std::vector<pg::Lock> locks_to_build(Oid view, LOCKMODE mode) {
  std::vector locks{pg::Lock::on_relation(view, mode)};
  const bool catches_up = catalog::is_deferred(view);
  for (const Oid relation : catalog::with_relations_beneath({view})) {
    if (relation != view) locks.push_back(pg::Lock::on_relation(relation, AccessShareLock));
    if (catches_up && catalog::is_deferred(relation)) locks.push_back(catch_up_lock(relation));
  }
  return locks;
}

void check_views_per_table(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    // Unpopulated views do not count: anyone can create them, and no commit locks them.
    std::set<Oid> views = catalog::views_using(RelationRelationId, table);
    views.insert(view.oid);
    const auto counts = [&](Oid other) { return other == view.oid || catalog::is_populated(other); };
    if (std::count_if(views.begin(), views.end(), counts) <= pg::config().max_views_per_table) continue;
    pg::raise(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
              "cannot populate incremental view " + pg::relation_label(view.oid) + ": " + pg::relation_label(table) +
                  " cannot have more than " + std::to_string(pg::config().max_views_per_table) + " incremental views",
              "Each commit that writes the table locks all of its views. Drop or merge some of them, or raise "
              "ivm.max_views_per_table together with max_locks_per_transaction.");
  }
}

}  // namespace ivm::ddl
