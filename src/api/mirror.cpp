// ivm.mirror, ivm.unmirror, ivm.mirrors, and the two functions of a mirror's trigger.
#include "mirror/mirror.hpp"

#include "catalog/access.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "maintain/deferred.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "mirror/mapping.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "rows/lag.hpp"
#include "rows/results.hpp"

using namespace ivm;

namespace {

void refuse_null_arguments(FunctionCallInfo fcinfo, const std::string& function, const std::string& hint) {
  for (int i = 0; i < PG_NARGS(); ++i) {
    if (PG_ARGISNULL(i))
      pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, "the arguments of " + function + " must not be null", hint);
  }
}

// Ownership is checked before the lock too, so that nobody can block a table that is not theirs.
void lock_owned_table(Oid table, LOCKMODE mode) {
  const auto check = [&] {
    const std::string label = pg::relation_label(table);
    if (pg::call(pg::owns_relation, table, GetUserId())) return;
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of table " + label,
              "Run the statement as the table's owner, or as a member of that role.");
  };
  check();
  pg::call(LockRelationOid, table, mode);
  check();
}

int64 mirror_lag(const Interval& span) {
  const std::optional<int64> lag = rows::lag_in(span);
  if (!lag) {
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "the lag of a mirror must be between zero and thirty years",
              "Pass an interval such as '1 minute'.");
  }
  return *lag;
}

// The columns state and error of ivm.mirrors.
std::pair<const char*, std::string> describe_mirror(const mirror::Record& record, const log::Position& position,
                                                    const mirror::Status& status) {
  if (status.waits_for_view)
    return {"waiting", catalog::is_suspended(record.view) ? "the view is suspended" : "the view is not populated"};
  if (position.error.empty()) return {status.needs_resync ? "syncing" : "active", ""};
  // The message may quote a row.
  const bool may_see = pg::class_row(record.table) && pg::call(pg::owns_relation, record.table, GetUserId());
  return {"failed", may_see ? position.error : "only the table's owner can see the message"};
}

}  // namespace

IVM_FUNCTION(ivm_mirror) {
  catalog::check_may_write("ivm.mirror()");
  refuse_null_arguments(fcinfo, "ivm.mirror()", "Pass a view that is listed in ivm.views, a table, and perhaps a lag.");
  mirror::Record record;
  record.table = PG_GETARG_OID(1);
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), catalog::Unpopulated::kAllowed);
  record.view = view->oid;
  record.options = {mirror_lag(*PG_GETARG_INTERVAL_P(2)), pg::current_setting("search_path"),
                    pg::class_row(view->oid).value().relnatts};
  lock_owned_table(record.table, ShareRowExclusiveLock);
  const std::string label = pg::relation_label(record.table);
  if (mirror::record_of(record.table)) {
    pg::raise(ERRCODE_DUPLICATE_OBJECT, label + " is a mirror already",
              "First run SELECT ivm.unmirror(" + pg::quote_text(pg::relation_sql(record.table)) + ").");
  }
  mirror::check_table(record);
  const mirror::Mapping mapping(record);
  mirror::create_trigger(record);
  // The worker leaves some clock values alone while nothing follows the view.
  if (catalog::is_populated(record.view)) maintain::request_ticks_beneath(*catalog::load_view(record.view));
  if (mapping.key().empty()) {
    pg::notify(NOTICE,
               "mirror " + label + " has no primary key among the view's columns, so each batch that removes or " +
                   "changes a row reads the whole table",
               "Add a primary key on columns that are unique in the view. A changed row then arrives as an UPDATE.");
  }
  return 0;
}

IVM_FUNCTION(ivm_unmirror) {
  catalog::check_may_write("ivm.unmirror()");
  refuse_null_arguments(fcinfo, "ivm.unmirror()", "Pass a table that is listed in ivm.mirrors.");
  const Oid table = PG_GETARG_OID(0);
  lock_owned_table(table, AccessExclusiveLock);
  const std::optional<mirror::Record> record = mirror::record_of(table);
  if (!record) {
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, pg::relation_label(table) + " is not a mirror",
              "Pass a table that is listed in ivm.mirrors.");
  }
  mirror::drop_trigger(*record);
  const pg::LatestSnapshot snapshot;
  if (catalog::is_incremental(record->view)) maintain::trim_log(record->view);
  return 0;
}

IVM_FUNCTION(ivm_is_mirror_of) { PG_RETURN_BOOL(true); }

IVM_FUNCTION(ivm_note_mirror_write) {
  if (!CALLED_AS_TRIGGER(fcinfo))
    pg::raise(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "ivm.note_mirror_write() can only be called as a trigger");
  mirror::note_write(*reinterpret_cast<const TriggerData*>(fcinfo->context));
  return 0;
}

IVM_FUNCTION(ivm_list_mirrors) {
  enum Column : size_t { kMirror, kView, kState, kMaxLag, kLag, kBacklog, kError, kColumns };
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  // The records come from the catalogs, which are always read as they are now.
  const pg::LatestSnapshot snapshot;
  rows::RowBuffer row(kColumns);
  for (const mirror::Record& record : mirror::all_records()) {
    for (size_t i = 0; i < kColumns; ++i) row.set(i, rows::Value());
    row.set(kMirror, {ObjectIdGetDatum(record.table), false});
    row.set(kView, {ObjectIdGetDatum(record.view), record.view == InvalidOid});
    row.set(kMaxLag, rows::lag_value(record.options.lag));
    std::pair<const char*, std::string> state{"failed", "it was restored without an incremental view to follow"};
    if (const auto position = log::find_position(record.view, mirror::position_name(record.table))) {
      const mirror::Status status = mirror::status_of(*position);
      const TimestampTz now = GetCurrentTimestamp();
      state = describe_mirror(record, *position, status);
      row.set(kLag, rows::lag_value(now - status.behind_since.value_or(now)));
      if (!status.needs_resync) row.set(kBacklog, maintain::backlog_of(*position).rows);
    }
    row.set(kState, {rows::make_bytes(state.first), false});
    row.set(kError, {rows::make_bytes(state.second), state.second.empty()});
    rows::add_result(fcinfo, row);
  }
  maintain::wake_worker_if_needed();
  return 0;
}
