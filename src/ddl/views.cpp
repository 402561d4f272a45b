// CREATE, REFRESH, DROP and SET ACCESS METHOD. The server is told to skip the data, and the view is built afterwards,
// once, from the latest snapshot.
#include "capture/changes.hpp"
#include "catalog/callers.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "ddl/ddl.hpp"
#include "ddl/drop.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/notices.hpp"
#include "feed/feed.hpp"
#include "maintain/deferred.hpp"
#include "pg/lock_set.hpp"
#include "pg/nodes.hpp"
#include "read/hooks.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace ivm::ddl {
namespace {

// In a function, a server with assertions insists that a CREATE that asked for data has computed some.
bool may_skip_data() {
#ifdef USE_ASSERT_CHECKING
  return ActivePortal != nullptr && ActivePortal->commandTag == CMDTAG_CREATE_MATERIALIZED_VIEW;
#else
  return true;
#endif
}

void before_refresh(Command& command, RefreshMatViewStmt& refresh) {
  const Oid oid = lock_if_refreshable(refresh.relation, NoLock);
  if (!catalog::is_incremental(oid)) return;
  if (refresh.skipData) exclude_writers({oid});
  const LOCKMODE mode = refresh.concurrent ? ExclusiveLock : AccessExclusiveLock;
  // Whoever has locked one of the tables may need the view to commit.
  std::vector locks{pg::Lock::on_relation(oid, mode)};
  for (const Oid table : tables_beneath(oid)) locks.push_back(pg::Lock::on_relation(table, AccessShareLock));
  pg::LockSet().acquire(locks);
  command.view = lock_if_refreshable(refresh.relation, mode);
  command.with_data = !refresh.skipData;
  command.was_populated = catalog::is_populated(command.view);
  if (!refresh.concurrent) refresh.skipData = true;
  feed::record_for_subscribers(command.view, -1);
  if (refresh.concurrent) command.concurrent_refresh.emplace(command.view);
}

void stop_maintaining(Command& command, Oid view) {
  catalog::drop_stores(view);
  maintain::drop_positions(view, !catalog::is_incremental(view));
  command.released.merge(tables_beneath(view));
}

// A dump of an earlier release may have a view that this one refuses. That must not stop the restore, so the view is
// left suspended, and so are those above it.
bool suspend_if_refused(Oid oid) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (!view->uses.refusal && std::ranges::none_of(view->uses.tables, catalog::is_suspended)) return false;
  const std::string reason = view->uses.refusal ? view->why_unmaintainable.value() : catalog::obstacle(*view).value();
  catalog::set_populated(oid, true);
  catalog::suspend(oid, reason, catalog::Occasion::kCommit);
  return true;
}

void after_refresh(Command& command, const RefreshMatViewStmt& refresh) {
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
  // CONCURRENTLY cannot skip its data, which comes from an older snapshot and bypasses the views above.
  populate(command.view, refresh.concurrent ? Rows::kStale : Rows::kEmpty, command.was_populated);
  if (refresh.concurrent) capture::note_replaced(command.view);
}

void adopt(Oid view, bool with_data) {
  catalog::Label::of_this_session().write(view);
  if (with_data) check_views_per_table(*catalog::load_view(view));
  // The restore's REFRESH deals with it.
  if (!with_data && may_be_restoring() && catalog::load_view(view)->uses.refusal) return;
  catalog::refuse_unmaintainable(*catalog::load_view(view));
  if (catalog::load_view(view)->uses.user_code) catalog::resolve_calls_afresh();
  if (with_data) populate(view, Rows::kEmpty, false);
  advise(*catalog::load_view(view));
}

void after_conversion(Command& command) {
  const Oid oid = command.converted;
  const pg::ClassRow row = pg::class_row(oid).value();
  if (catalog::is_backing_table_method(row.relam) ||
      (catalog::is_view_method(row.relam) && row.relkind != RELKIND_MATVIEW)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, pg::relation_label(oid) + " cannot have this access method",
              "Only a materialized view can be made incremental.");
  }
  if (command.was_incremental && catalog::is_incremental(oid)) {
    if (catalog::is_deferred(oid) == command.was_deferred || !row.relispopulated) return;
    maintain::drop_positions(oid, false);
    return populate(oid, Rows::kStale, false);
  }
  if (catalog::is_incremental(oid) == command.was_incremental) return;
  if (!command.was_incremental) {
    catalog::truncate(oid);
    return adopt(oid, row.relispopulated);
  }
  for (const Oid reader : catalog::views_using(RelationRelationId, oid)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "incremental view " + pg::relation_label(reader) + " reads " + pg::relation_label(oid) +
                  ", which must stay incremental",
              "Convert or drop the views above it first.");
  }
  catalog::Label::erase(oid);
  stop_maintaining(command, oid);
}

}  // namespace

void before_view_command(Command& command) {
  exclude_writers(views_dropped_by(command.statement));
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
      if (const Oid oid = lock_if_owned(alter->relation, NoLock); catalog::is_incremental(oid)) exclude_writers({oid});
      command.converted = lock_if_owned(alter->relation, AccessExclusiveLock);
      command.was_incremental = catalog::is_incremental(command.converted);
      command.was_deferred = catalog::is_deferred(command.converted);
      if (catalog::is_backing_table(command.converted))
        pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "a backing table cannot change its access method");
      // It keeps the rows that its query gives now, this transaction's writes included.
      if (command.was_incremental && catalog::is_populated(command.converted) && capture::pending())
        populate(command.converted, Rows::kStale, true);
    }
  }
}

void after_view_command(Command& command) {
  if (command.converted != InvalidOid) return after_conversion(command);
  if (command.view == InvalidOid) return;
  if (const RefreshMatViewStmt* refresh = IVM_AS(RefreshMatViewStmt, command.statement))
    return after_refresh(command, *refresh);
  if (catalog::is_populated(command.view)) catalog::truncate(command.view);
  adopt(command.view, command.with_data);
}

}  // namespace ivm::ddl
