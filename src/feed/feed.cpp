#include "feed/feed.hpp"

#include "capture/routes.hpp"
#include "catalog/access.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "pg/compat.hpp"
#include "query/statement.hpp"
#include "rows/results.hpp"

namespace ivm::feed {
namespace {

constexpr size_t kLongestName = 200;

std::string name_argument(FunctionCallInfo fcinfo, int number) {
  std::string name(PG_ARGISNULL(number) ? "" : rows::contents(PG_GETARG_DATUM(number)));
  if (name.empty() || name.size() > kLongestName) {
    pg::raise(ERRCODE_INVALID_NAME, "a subscription's name must have 1 to " + std::to_string(kLongestName) + " bytes",
              name.empty() ? "Pass a name that is neither empty nor NULL." : "Use a shorter name.");
  }
  return name;
}

// Locks a subscription and returns its latest position, if it exists. It waits for any transaction that is using it.
std::optional<log::Position> lock_subscription(const std::string& name) {
  log::lock_position(InvalidOid, name);
  pg::LatestSnapshot::advance();
  for (log::Position& position : log::positions_of(InvalidOid)) {
    if (position.name == name) return std::move(position);
  }
  return std::nullopt;
}

// The statement that starts a subscription, for a hint.
std::string subscribe_sql(const std::string& name, Oid view) {
  return "SELECT ivm.subscribe(" + pg::quote_text(name) + ", " + pg::quote_text(pg::relation_sql(view)) + ")";
}

// Who may use a subscription.
enum class Allowed { kSubscriber, kSubscriberOrViewOwner };

// Like lock_subscription, but raises an error if the subscription does not exist or the user may not use it.
log::Position open_subscription(const std::string& name, Allowed allowed) {
  std::optional<log::Position> position = lock_subscription(name);
  if (!position) {
    pg::raise(ERRCODE_UNDEFINED_OBJECT, "subscription \"" + name + "\" does not exist",
              "ivm.subscriptions lists those that exist, and a dump keeps none. Start again: call ivm.subscribe, and "
              "replace your copy with the first result of ivm.changes.");
  }
  if (!pg::call(has_privs_of_role, GetUserId(), position->role) &&
      !(allowed == Allowed::kSubscriberOrViewOwner && pg::call(pg::owns_relation, position->view, GetUserId()))) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "subscription \"" + name + "\" belongs to another role",
              "Use the role that ivm.subscriptions shows as its owner, or subscribe under another name.");
  }
  return std::move(*position);
}

// Makes sure that every change to the view from now on is logged. Until the subscription has committed, writers
// cannot see it, and have to be locked out.
void start_logging(const log::Position& position) {
  const Oid view = position.view;
  if (!position.cursor.is_own()) return log::wait_for_unlogged_writers(view);
  if (!pg::call(pg::owns_relation, view, GetUserId()) &&
      pg::call(pg_class_aclcheck, view, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "subscription \"" + position.name + "\" is not committed yet",
              "Commit, and call ivm.changes again. Reading it sooner makes writers wait, and so needs the TRIGGER "
              "privilege on " +
                  pg::relation_label(view) + ".");
  }
  pg::call(LockRelationOid, view, ShareRowExclusiveLock);
}

// A new subscription first gets all rows of the view, and after that the logged changes.
void read_changes(const catalog::View& view, const log::Position& position, const rows::Layout& layout,
                  rows::Consumer consume) {
  if (position.state == log::Position::State::kNew) {
    const maintain::AsOwner owner(view);
    return query::Statement(view, "SELECT *, 1::bigint FROM " + pg::relation_sql(view.oid), layout.shape)
        .run({}, consume);
  }
  if (!log::read(layout, position.cursor, log::Gaps::kIgnored, consume))
    throw std::logic_error("a view was logged without one of its columns");
}

}  // namespace

void record_for_subscribers(Oid view, int64 weight) {
  if (!capture::has_subscribers(view)) return;
  capture::Routes::of(view)->record_all(view, weight);
  // The views above must be rebuilt, and must not also apply the rows that were just recorded.
  capture::note_replaced(view);
}

void type_changed_for_subscribers(Oid view, Oid type) {
  const Oid own = pg::call(get_rel_type_id, view);
  if (own == type || !capture::has_subscribers(view) || !pg::types_within(own).contains(type)) return;
  const pg::LatestSnapshot snapshot;
  for (const log::Position& listed : log::positions_of(view)) {
    if (!listed.is_subscription()) continue;
    std::optional<log::Position> position = lock_subscription(listed.name);
    if (!position || position->view != view || position->is_lost()) continue;
    position->state = log::Position::State::kLost;
    position->save();
  }
  pg::call(CacheInvalidateRelcacheByRelid, view);
  pg::call(CommandCounterIncrement);
}

}  // namespace ivm::feed

using namespace ivm;

IVM_FUNCTION(ivm_subscribe) {
  catalog::check_may_write("ivm.subscribe()");
  const std::string name = feed::name_argument(fcinfo, 0);
  if (PG_ARGISNULL(1)) {
    pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, "the view of subscription \"" + name + "\" must not be null",
              "Pass a view that is listed in ivm.views.");
  }
  const Oid view = catalog::readable_view(PG_GETARG_OID(1), catalog::Unpopulated::kRefused)->oid;
  const pg::LatestSnapshot snapshot;
  if (feed::lock_subscription(name)) {
    pg::raise(ERRCODE_DUPLICATE_OBJECT, "subscription \"" + name + "\" already exists",
              "Choose another name, or first run SELECT ivm.unsubscribe(" + pg::quote_text(name) + ").");
  }
  pg::call(GetTopFullTransactionId);
  log::Position{view, name, GetUserId(), log::Cursor::now(), log::Position::State::kNew, GetCurrentTimestamp(), ""}
      .save();
  // The worker leaves some clock values alone while nothing follows the view.
  maintain::request_ticks_beneath(*catalog::load_view(view));
  if (maintain::has_deposits(view, pg::call(GetActiveSnapshot)))
    maintain::request_settling(view, maintain::Settle::kFreeGroups);
  pg::call(CacheInvalidateRelcacheByRelid, view);
  pg::call(CommandCounterIncrement);
  return 0;
}

IVM_FUNCTION(ivm_unsubscribe) {
  catalog::check_may_write("ivm.unsubscribe()");
  const pg::LatestSnapshot snapshot;
  const log::Position position =
      feed::open_subscription(feed::name_argument(fcinfo, 0), feed::Allowed::kSubscriberOrViewOwner);
  position.erase();
  if (pg::class_row(position.view)) pg::call(CacheInvalidateRelcacheByRelid, position.view);
  pg::LatestSnapshot::advance();
  maintain::trim_log(position.view);
  return 0;
}

IVM_FUNCTION(ivm_changes) {
  catalog::check_may_write("ivm.changes()");
  const Oid type = pg::call(get_fn_expr_argtype, fcinfo->flinfo, 0);
  const Oid oid = pg::call(get_typ_typrelid, type);
  if (oid == InvalidOid) {
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, "the first argument of ivm.changes must have the row type of a view",
              "Write ivm.changes(NULL::view_name, 'subscription_name').");
  }
  const catalog::ViewPtr view = catalog::readable_view(oid, catalog::Unpopulated::kRefused);
  const pg::LatestSnapshot snapshot;
  log::Position position = feed::open_subscription(feed::name_argument(fcinfo, 1), feed::Allowed::kSubscriber);
  if (position.view != oid) {
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE,
              "subscription \"" + position.name + "\" is to another view than " + pg::relation_label(oid),
              pg::class_row(position.view) ? "Pass NULL::" + pg::relation_sql(position.view) + " as the first argument."
                                           : "");
  }
  if (position.is_lost()) {
    pg::raise(
        ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        "subscription \"" + position.name + "\" to " + pg::relation_label(oid) +
            " has lost its position: it fell further behind than ivm.max_backlog, or the type of a column was altered",
        "Start again: run SELECT ivm.unsubscribe(" + pg::quote_text(position.name) + ") and " +
            feed::subscribe_sql(position.name, oid) + ", and replace your copy with the first result of ivm.changes.");
  }
  if (position.state == log::Position::State::kNew) {
    feed::start_logging(position);
    // A writer may have made a deposit after the subscription's commit settled the others.
    maintain::settle_now(oid);
  }
  maintain::log_changes();
  pg::call(GetTopFullTransactionId);
  pg::LatestSnapshot::advance();

  const rows::LayoutPtr layout = capture::layout_of({.relation = oid, .only = false});
  const rows::Delta rows = std::make_shared<rows::Rows>(layout->shape);
  feed::read_changes(*view, position, *layout, [&](rows::Row row, int64 weight) { rows->put(row, weight); });
  const log::Cursor old = std::exchange(position.cursor, log::Cursor::now());
  position.state = log::Position::State::kActive;
  position.moved_at = GetCurrentTimestamp();
  position.save();
  pg::LatestSnapshot::advance();
  maintain::trim_log(oid, old);
  maintain::wake_worker();

  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  TupleDesc columns = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  const rows::Delta netted = rows::net(rows::or_null(rows));
  if (netted) netted->for_each([&](rows::Row row, int64 count) { rows::add_counted(fcinfo, columns, row, count); });
  return 0;
}

IVM_FUNCTION(ivm_list_subscriptions) {
  enum Column : size_t { kName, kView, kOwner, kState, kLastRead, kRows, kBytes, kColumns };
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  rows::RowBuffer row(kColumns);
  for (const log::Position& position : log::positions_of(InvalidOid)) {
    if (!position.is_subscription() || position.is_internal()) continue;
    const log::Backlog backlog = maintain::backlog_of(position);
    row.set(kName, {rows::make_bytes(position.name), false});
    row.set(kView, {ObjectIdGetDatum(position.view), false});
    row.set(kOwner, {ObjectIdGetDatum(position.role), false});
    const bool is_new = position.state == log::Position::State::kNew;
    row.set(kState, {rows::make_bytes(position.is_lost() ? "lost" : is_new ? "new" : "active"), false});
    row.set(kLastRead, {TimestampTzGetDatum(position.moved_at), is_new});
    row.set(kRows, backlog.rows);
    row.set(kBytes, backlog.bytes);
    rows::add_result(fcinfo, row);
  }
  return 0;
}
