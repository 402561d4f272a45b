#include "ddl/lifecycle.hpp"

#include "capture/changes.hpp"
#include "catalog/bodies.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "catalog/twins.hpp"
#include "ddl/ddl.hpp"
#include "ddl/locks.hpp"
#include "feed/feed.hpp"
#include "frontend/context.hpp"
#include "maintain/commit.hpp"
#include "maintain/deposits.hpp"
#include "pg/config.hpp"

namespace ivm::ddl {

namespace {

// Waits for the writers of the view's tables, and blocks new ones, for a build that follows.
void lock_to_start_capture(const catalog::View& view) {
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    pg::add_locks_on(catalog::tables_scanned_by(view), ShareRowExclusiveLock, locks);
    add_locks_to_build(view.oid, view.deferred, locks);
  });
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
  lock_to_start_capture(view);
  pg::call(LockRelationOid, view.oid, ExclusiveLock);
  const std::set<Oid> known = catalog::tables_and_children_named_by(view.oid);
  const bool populated = catalog::is_populated(view.oid);
  for (const Oid source : catalog::tables_scanned_by(view, ShareRowExclusiveLock)) {
    if (populated) admit_source(view.oid, source);
    if (populated && catalog::is_incremental(source)) maintain::settle_now(source);
    // A suspended view must not enable triggers that the user has disabled.
    if (populated || (!known.contains(source) && !catalog::needs_triggers(source))) catalog::ensure_triggers(source);
    pg::call(CacheInvalidateRelcacheByRelid, source);
  }
  record_objects(view.oid, view.uses.inlined);
}

void forget_bodies(Oid view) { record_objects(view, {}); }

void populate(Oid oid, Contents contents, Capture capture, Planning planning) {
  pg::call(CommandCounterIncrement);
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*view);
  catalog::check_privileges_of_owner(*view);
  const bool starting = capture == Capture::kStarting || !catalog::bodies_are_recorded(*view);
  if (starting) lock_to_start_capture(*view);
  pg::call(LockRelationOid, oid, ExclusiveLock);
  std::vector<Oid> busy;
  for (const Oid source : catalog::tables_scanned_by(*view, starting ? ShareRowExclusiveLock : AccessShareLock)) {
    admit_source(oid, source);
    catalog::ensure_triggers(source);
    if (starting && catalog::is_incremental(source)) maintain::settle_now(source);
    if (starting) pg::call(CacheInvalidateRelcacheByRelid, source);
    // A statement that is still running has written rows which the build will see, and which it will capture
    // afterwards. To avoid counting them twice, the views over such a table are rebuilt at commit.
    if (pg::is_being_written(source)) busy.push_back(source);
  }
  if (!catalog::is_populated(oid)) catalog::set_populated(oid, true);
  record_objects(oid, view->uses.inlined);
  catalog::align_backing_tables(oid);
  // A restore has created the backing tables of the plan in the label, and may still be working on them.
  const bool restores = !view->label.layout.empty() && may_be_restoring();
  if (planning == Planning::kAfresh || (contents == Contents::kEmpty && !restores)) maintain::renew_plan(*view);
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
  lock_to_start_capture(*catalog::load_view(view));
  if (!ready()) return;
  feed::record_for_subscribers(view, -1);
  catalog::truncate(view);
  populate(view, Contents::kEmpty, Capture::kStarting);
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

void check_views_per_table(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    // Unpopulated views do not count: anyone can create them, and no commit locks them.
    std::set<Oid> views = catalog::views_using(RelationRelationId, table);
    const Oid own = view.twin_of != InvalidOid ? view.twin_of : view.oid;
    views.insert(own);
    const auto counts = [&](Oid other) {
      return other == own || (catalog::is_populated(other) && !catalog::is_twin(other));
    };
    if (std::count_if(views.begin(), views.end(), counts) <= pg::config().max_views_per_table) continue;
    pg::raise(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
              "cannot populate incremental view " + pg::relation_label(view.oid) + ": " + pg::relation_label(table) +
                  " cannot have more than " + std::to_string(pg::config().max_views_per_table) + " incremental views",
              "Each commit that writes the table locks all of its views. Drop or merge some of them, or raise "
              "ivm.max_views_per_table together with max_locks_per_transaction.");
  }
}

}  // namespace ivm::ddl
