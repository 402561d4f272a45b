// Handles commands on an incremental view itself: CREATE, REFRESH, DROP and SET ACCESS METHOD. Where possible the
// statement is changed to WITH NO DATA, so that the server does not run the query. ivm then builds the view when the
// command ends, from the latest snapshot. The same commands on an ordinary materialized view go to ddl/plain_bases.hpp.
#include "capture/changes.hpp"
#include "catalog/callers.hpp"
#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "ddl/ddl.hpp"
#include "ddl/drop.hpp"
#include "ddl/freeze.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"
#include "ddl/notices.hpp"
#include "ddl/plain_bases.hpp"
#include "feed/feed.hpp"
#include "log/log_table.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "pg/nodes.hpp"
#include "read/hooks.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace ivm::ddl {
namespace {

// Whether a CREATE may be changed to WITH NO DATA. Inside a function, a server built with assertions checks that a
// CREATE which asked for data has computed it.
bool may_skip_data() {
#ifdef USE_ASSERT_CHECKING
  return ActivePortal != nullptr && ActivePortal->commandTag == CMDTAG_CREATE_MATERIALIZED_VIEW;
#else
  return true;
#endif
}

void lock_for_refresh(Oid oid, const RefreshMatViewStmt& refresh, LOCKMODE mode) {
  if (!catalog::is_incremental(oid)) return lock_for_base_refresh(oid, refresh);
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    locks.push_back(pg::Lock::on_relation(oid, mode));
    add_locks_to_build(oid, !refresh.skipData && catalog::is_deferred(oid), locks);
    if (refresh.skipData) return add_locks_against_writers_beneath({oid}, locks);
    if (catalog::is_populated(oid) || !owner_may_block_writers(oid)) return;
    pg::add_locks_on(catalog::tables_and_children_named_by(oid), ShareRowExclusiveLock, locks);
  });
}

void before_refresh(Command& command, RefreshMatViewStmt& refresh) {
  const Oid named = lock_if_refreshable(refresh.relation, NoLock);
  if (named == InvalidOid || pg::call(get_rel_relkind, named) != RELKIND_MATVIEW) return;
  const LOCKMODE mode = refresh.concurrent ? ExclusiveLock : AccessExclusiveLock;
  lock_for_refresh(named, refresh, mode);
  command.view = lock_if_refreshable(refresh.relation, mode);
  if (command.view == InvalidOid) return;
  command.with_data = !refresh.skipData;
  command.was_populated = catalog::is_populated(command.view);
  // The view may have changed its access method while this command waited for it.
  if (!catalog::is_incremental(command.view)) return before_base_refresh(command);
  if (!refresh.concurrent) refresh.skipData = true;
  feed::record_for_subscribers(command.view, -1);
  if (refresh.concurrent) command.concurrent_refresh.emplace(command.view);
}

void stop_maintaining(Command& command, Oid view) {
  catalog::drop_stores(view);
  maintain::drop_positions(
      view, catalog::is_incremental(view) ? maintain::Subscriptions::kKeep : maintain::Subscriptions::kDrop);
  command.tables_to_release.merge(catalog::tables_and_children_named_by(view));
}

// A dump of an earlier release may have a view that this one refuses. That must not stop the restore, so the view is
// left suspended, and so are those above it.
bool suspend_if_refused(Oid oid) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (!view->uses.refusal && std::ranges::none_of(view->uses.tables, catalog::is_suspended)) return false;
  const catalog::Obstacle obstacle = view->uses.refusal
                                         ? catalog::Obstacle{view->why_unmaintainable.value(), view->remedy}
                                         : catalog::find_obstacle(*view).value();
  catalog::set_populated(oid, true);
  catalog::suspend(oid, obstacle, catalog::Occasion::kCommit);
  return true;
}

void after_refresh(Command& command, const RefreshMatViewStmt& refresh) {
  if (!catalog::is_incremental(command.view)) return after_base_refresh(command, refresh);
  command.concurrent_refresh.reset();
  if (!command.with_data) {
    catalog::Label label = catalog::Label::read(command.view);
    label.suspended = false;
    label.write(command.view);
    stop_maintaining(command, command.view);
    return catalog::suspend_readers(command.view);
  }
  if (may_be_restoring() && suspend_if_refused(command.view)) return;
  if (!command.was_populated) check_views_per_table(*catalog::load_view(command.view));
  if (refresh.concurrent) feed::record_for_subscribers(command.view, 1);
  // CONCURRENTLY cannot be combined with WITH NO DATA, so the server has written rows. They come from an older snapshot
  // and were not captured for the views above, so they are corrected here, and those views are rebuilt.
  populate(command.view, refresh.concurrent ? Contents::kStale : Contents::kEmpty,
           command.was_populated ? Capture::kRunning : Capture::kStarting);
  if (refresh.concurrent) capture::note_replaced(command.view);
}

// Sets up a view that has just been created, or has just become incremental.
void start_maintaining(Oid view, bool with_data) {
  catalog::Label::of_this_session().write(view);
  if (with_data) check_views_per_table(*catalog::load_view(view));
  // A restore must not fail here. Its REFRESH will suspend the view; see suspend_if_refused.
  if (!with_data && may_be_restoring() && catalog::load_view(view)->uses.refusal) return;
  catalog::refuse_unmaintainable(*catalog::load_view(view));
  if (catalog::load_view(view)->uses.user_code) catalog::resolve_calls_afresh();
  if (with_data) populate(view, Contents::kEmpty, Capture::kStarting);
  advise(*catalog::load_view(view));
}

[[noreturn]] void refuse_to_convert_backing_table(Oid table) {
  const Oid view = catalog::view_of_backing_table(table);
  const std::string name = pg::class_row(view) ? "incremental view " + pg::relation_label(view) : "an incremental view";
  pg::raise(
      ERRCODE_FEATURE_NOT_SUPPORTED,
      pg::relation_label(table) + " is a backing table of " + name + ", and cannot change its access method",
      "Change the access method of the view instead. Its backing tables are dropped when it stops being incremental.");
}

void refuse_to_convert_log_table(Oid table) {
  if (table == InvalidOid || !log::is_log_table(table)) return;
  pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
            pg::relation_label(table) + " holds the extension's own state, and cannot change its access method",
            "Leave out the schema ivm when you convert all materialized views.");
}

// The writers of the views above read the converted view when they commit, whether it is incremental or not.
void lock_for_conversion(Oid oid, const AlterTableCmd& action) {
  if (oid == InvalidOid || pg::call(get_rel_relkind, oid) != RELKIND_MATVIEW) return;
  const std::string_view method = action.name != nullptr ? action.name : default_table_access_method;
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    const bool incremental = catalog::is_incremental(oid);
    locks.push_back(pg::Lock::on_relation(oid, AccessExclusiveLock));
    add_locks_against_writers_beneath(incremental ? std::set{oid} : catalog::views_using(RelationRelationId, oid),
                                      locks);
    if (incremental) add_locks_to_build(oid, catalog::is_deferred(oid) || method == catalog::kDeferredMethod, locks);
  });
}

// DROP MATERIALIZED VIEW would lock its views one by one, while a catch-up that holds the next waits for the first.
void lock_for_drop(Node* statement) {
  const std::set<Oid> views = views_dropped_by(statement);
  const DropStmt* drop = IVM_AS(DropStmt, statement);
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    add_locks_against_writers_beneath(views, locks);
    if (drop != nullptr && drop->removeType == OBJECT_MATVIEW) pg::add_locks_on(views, AccessExclusiveLock, locks);
  });
}

void after_conversion(Command& command) {
  const Oid oid = command.converted;
  const pg::ClassRow row = pg::class_row(oid).value();
  if (catalog::is_backing_table_method(row.relam) ||
      (catalog::is_view_method(row.relam) && row.relkind != RELKIND_MATVIEW)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              pg::relation_label(oid) + " cannot have the access method " + pg::call(get_am_name, row.relam),
              row.relkind == RELKIND_MATVIEW ? "Use the access method incremental or incremental_deferred."
                                             : "Only a materialized view can be incremental. Use CREATE MATERIALIZED "
                                               "VIEW ... USING incremental AS TABLE " +
                                                   pg::relation_sql(oid) + ".");
  }
  if (command.was_incremental && catalog::is_incremental(oid)) {
    if (catalog::is_deferred(oid) == command.was_deferred || !row.relispopulated) return;
    maintain::drop_positions(oid, maintain::Subscriptions::kKeep);
    return populate(oid, Contents::kStale, Capture::kStarting);
  }
  if (catalog::is_incremental(oid)) {
    catalog::truncate(oid);
    return start_maintaining(oid, row.relispopulated);
  }
  if (row.relkind == RELKIND_MATVIEW) note_base_replaced(oid);
  if (!command.was_incremental) return;
  catalog::Label::erase(oid);
  stop_maintaining(command, oid);
}

}  // namespace

void before_view_command(Command& command) {
  lock_for_drop(command.statement);
  move_history_with_view(command.statement);
  if (const CreateTableAsStmt* create = IVM_AS(CreateTableAsStmt, command.statement);
      create && create->objtype == OBJECT_MATVIEW) {
    const std::string_view method =
        create->into->accessMethod != nullptr ? create->into->accessMethod : default_table_access_method;
    command.creates =
        method == catalog::kViewMethod || method == catalog::kDeferredMethod || method == catalog::kBackingTableMethod;
    command.with_data = !create->into->skipData;
    if (command.creates && may_skip_data()) create->into->skipData = true;
  } else if (RefreshMatViewStmt* refresh = IVM_AS(RefreshMatViewStmt, command.statement)) {
    before_refresh(command, *refresh);
  } else if (const AlterTableStmt* alter = IVM_AS(AlterTableStmt, command.statement)) {
    for (const AlterTableCmd* action : pg::items<AlterTableCmd>(alter->cmds)) {
      if (action->subtype != AT_SetAccessMethod) continue;
      const Oid named = lock_if_owned(alter->relation, NoLock);
      refuse_to_convert_log_table(named);
      lock_for_conversion(named, *action);
      command.converted = lock_if_owned(alter->relation, AccessExclusiveLock);
      command.was_incremental = catalog::is_incremental(command.converted);
      command.was_deferred = catalog::is_deferred(command.converted);
      if (catalog::is_backing_table(command.converted)) refuse_to_convert_backing_table(command.converted);
      // The view keeps its stored rows after the change, so they must include this transaction's writes, the time since
      // the last tick, and the deposits.
      if (!command.was_incremental || !catalog::is_populated(command.converted)) continue;
      if (capture::pending() || catalog::follows_clock(command.converted))
        populate(command.converted, Contents::kStale, Capture::kRunning);
      maintain::settle_now(command.converted);
    }
  }
}

void after_view_command(Command& command) {
  if (command.converted != InvalidOid) return after_conversion(command);
  if (command.view == InvalidOid) return;
  if (const RefreshMatViewStmt* refresh = IVM_AS(RefreshMatViewStmt, command.statement))
    return after_refresh(command, *refresh);
  if (catalog::is_populated(command.view)) catalog::truncate(command.view);
  start_maintaining(command.view, command.with_data);
}

}  // namespace ivm::ddl
