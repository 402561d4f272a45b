#include "mirror/mirror.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "mirror/requests.hpp"
#include "mirror/writes.hpp"
#include "query/statement.hpp"

namespace ivm::mirror {
namespace {

// The mirror that this process is bringing up to date.
Oid being_written = InvalidOid;

// The table's triggers are the user's code. They get the search_path of ivm.mirror, and whatever they set is undone.
pg::ParsedSettings settings_for(const Record& record) {
  pg::ParsedSettings settings;
  settings.add("search_path", record.options.search_path, false);
  return settings;
}

// Makes sure that the view's stored rows, plus what is logged from now on, are the whole of it. Returns false if it has
// settled deposits for that. The rows that it has then locked would hold up writers, so the resync must not follow in
// this transaction.
bool prepare_to_read(Oid view) {
  log::wait_for_unlogged_writers(view);
  pg::LatestSnapshot::advance();
  if (!maintain::has_deposits(view, pg::call(GetActiveSnapshot))) return true;
  maintain::settle_now(view);
  return false;
}

rows::Delta stored_rows(const catalog::View& view, const rows::ShapePtr& shape) {
  const maintain::AsOwner owner(view);
  query::Context context;
  return query::Statement(view, "SELECT *, 1::bigint FROM " + pg::relation_sql(view.oid), shape).collect(context, {});
}

// No value if the log has rows that cannot be read as the view's.
std::optional<rows::Delta> logged_rows(const rows::Layout& layout, const log::Cursor& after) {
  const auto logged = std::make_shared<rows::Rows>(layout.shape);
  if (!log::read(layout, after, log::Gaps::kIgnored, [&](rows::Row row, int64 weight) { logged->put(row, weight); }))
    return std::nullopt;
  // A row that has come and gone must not reach a cast, which might refuse it.
  return rows::net(rows::or_null(logged));
}

void ask_for_resync(log::Position& position) {
  restart(position);
  position.save();
}

// Runs as the table's owner, with the view, the table and the position locked.
void advance_locked(const Record& record, const catalog::View& view, log::Position& position) {
  const bool resync = position.state == log::Position::State::kNew;
  const Mapping mapping(record);
  if (resync) {
    check_table(record);
    if (!prepare_to_read(view.oid)) return;
    watch_partitions(record);
  } else if (!watches_all_partitions(record)) {
    return ask_for_resync(position);
  }
  pg::call(GetTopFullTransactionId);
  // The rows may point to TOASTed values, which this snapshot keeps from being vacuumed until they are written.
  const pg::LatestSnapshot snapshot;
  const log::Cursor now = log::Cursor::now();
  const rows::LayoutPtr layout = capture::layout_of({.relation = view.oid, .only = false});
  const std::optional<rows::Delta> source =
      resync ? stored_rows(view, layout->shape) : logged_rows(*layout, position.cursor);
  if (!source) return ask_for_resync(position);

  const auto change = std::make_shared<rows::Rows>(mapping.shape());
  if (*source) mapping.convert(**source, *change);
  if (resync) subtract_table(mapping, *change);
  if (const rows::Delta netted = rows::net(rows::or_null(change))) write_change(mapping, *netted);
  if (const std::optional<Record> latest = record_of(record.table); !latest || latest->view != view.oid) {
    pg::raise(ERRCODE_OBJECT_IN_USE,
              "mirror " + pg::relation_label(record.table) + " cannot be ended by one of its own triggers");
  }

  const log::Cursor old = std::exchange(position.cursor, now);
  position.state = log::Position::State::kActive;
  position.moved_at = GetCurrentTimestamp();
  position.error.clear();
  position.save();
  pg::LatestSnapshot::advance();
  maintain::trim_log(view.oid, old);
}

// False if the statement only updates extra columns.
bool touches_rows_of_view(const TriggerData& event, Oid view) {
  if (!TRIGGER_FIRED_BY_UPDATE(event.tg_event)) return true;
  for (int member = -1; (member = bms_next_member(event.tg_updatedcols, member)) >= 0;) {
    const Form_pg_attribute column =
        TupleDescAttr(event.tg_relation->rd_att, member + FirstLowInvalidHeapAttributeNumber - 1);
    if (pg::call(get_attnum, view, static_cast<const char*>(NameStr(column->attname))) > 0) return true;
  }
  return false;
}

}  // namespace

Status status_of(const log::Position& position) {
  Status status;
  status.waits_for_view = !catalog::is_populated(position.view);
  status.behind_since = position.state == log::Position::State::kActive
                            ? log::first_unread(position.view, position.cursor)
                            : position.moved_at;
  const std::vector<log::Position> requests = resync_requests(position);
  for (const log::Position& request : requests)
    status.behind_since = std::min(status.behind_since.value_or(request.moved_at), request.moved_at);
  status.must_restart = position.is_lost() || !requests.empty();
  status.needs_resync = status.must_restart || position.state == log::Position::State::kNew;
  return status;
}

void restart(log::Position& position) {
  position.moved_at = status_of(position).behind_since.value_or(GetCurrentTimestamp());
  for (const log::Position& request : resync_requests(position)) request.erase();
  if (position.is_lost()) pg::call(CacheInvalidateRelcacheByRelid, position.view);
  position.state = log::Position::State::kNew;
  // A resync needs nothing that is logged so far.
  position.cursor = log::Cursor::now();
}

void advance(Oid oid, Oid table) {
  // A command that drops the mirror takes these locks in the same order.
  const catalog::ViewPtr view = catalog::live_view(oid);
  pg::call(LockRelationOid, table, RowExclusiveLock);
  if (!view || !log::try_lock_position(oid, position_name(table))) return;
  pg::LatestSnapshot::advance();
  std::optional<log::Position> position = log::find_position(oid, position_name(table));
  const std::optional<Record> record = record_of(table);
  if (!position || position->is_lost() || !record || record->view != oid) return;
  // The user's casts and triggers cannot alter or drop a relation that is open.
  const pg::Table open_view(oid, NoLock), open_table(table, NoLock);

  const pg::AsRole owner(pg::class_row(table).value().relowner);
  const pg::WithSettings settings(settings_for(*record), true);
  const pg::Override<Oid> own(being_written, table);
  advance_locked(*record, *view, *position);
  // The views over the table are maintained here, so that their errors hide what this role may not see.
  maintain::maintain_before_commit();
}

void note_write(const TriggerData& event) {
  for (const Record& record : records_over(RelationGetRelid(event.tg_relation))) {
    if (record.table != being_written) {
      request_resync(record);
    } else if (pg::trigger_depth() > 1 && touches_rows_of_view(event, record.view)) {
      // A resync would only fire the user's trigger again.
      pg::raise(ERRCODE_TRIGGERED_ACTION_EXCEPTION,
                "a trigger of mirror " + pg::relation_label(record.table) +
                    " runs INSERT or DELETE on it, or an UPDATE of one of the view's columns");
    }
  }
}

}  // namespace ivm::mirror
