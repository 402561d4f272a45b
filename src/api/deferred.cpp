// ivm.refresh, ivm.set_lag, and the columns of ivm.views that concern deferred views.
#include "maintain/deferred.hpp"

#include "catalog/access.hpp"
#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "maintain/wake.hpp"
#include "pg/compat.hpp"
#include "rows/lag.hpp"
#include "rows/results.hpp"

using namespace ivm;

IVM_FUNCTION(ivm_refresh) {
  const Oid oid = catalog::owned_view(fcinfo, "ivm.refresh()");
  catalog::readable_view(oid, catalog::Unpopulated::kRefused);
  maintain::catch_up(oid);
  return 0;
}

IVM_FUNCTION(ivm_set_lag) {
  const Oid oid = catalog::owned_view(fcinfo, "ivm.set_lag()");
  if (!catalog::is_deferred(oid)) {
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, pg::relation_label(oid) + " is not a deferred view",
              "To make it one, run ALTER MATERIALIZED VIEW " + pg::relation_sql(oid) +
                  " SET ACCESS METHOD incremental_deferred.");
  }
  std::optional<int64> lag;
  if (!PG_ARGISNULL(1)) {
    lag = rows::lag_in(*PG_GETARG_INTERVAL_P(1));
    if (!lag) {
      pg::raise(ERRCODE_INVALID_PARAMETER_VALUE,
                "the lag of " + pg::relation_label(oid) + " must be between zero and thirty years",
                "Pass an interval such as '1 minute', or NULL to refresh the view only with ivm.refresh.");
    }
  }
  pg::call(LockRelationOid, oid, AccessShareLock);
  log::lock_position(oid, "");
  pg::call(AcceptInvalidationMessages);
  catalog::Label label = catalog::Label::read(oid);
  label.lag = lag;
  label.write(oid);
  // This lock keeps the worker from exiting before this transaction commits; see try_to_exit in worker/worker.cpp.
  const log::LogTable positions("positions", RowExclusiveLock);
  if (lag) maintain::wake_worker();
  return 0;
}

// The columns max_lag, lag, backlog and error of ivm.views: the view's setting, the age of the oldest change that it
// lacks, the number of such changes, and the worker's last error.
IVM_FUNCTION(ivm_backlog) {
  const Oid oid = PG_GETARG_OID(0);
  if (!catalog::is_deferred(oid)) PG_RETURN_NULL();
  const auto position = catalog::is_populated(oid) ? log::find_position(oid, "") : std::nullopt;
  enum Column : size_t { kMaxLag, kLag, kBacklog, kError, kColumns };
  rows::RowBuffer row(kColumns);
  for (size_t i = 0; i < kColumns; ++i) row.set(i, rows::Value());
  row.set(kMaxLag, rows::lag_value(catalog::Label::read(oid).lag));
  if (position) {
    const log::Backlog backlog = maintain::backlog_of(*position);
    const TimestampTz now = GetCurrentTimestamp();
    row.set(kLag, rows::lag_value(now - (position->is_lost() ? position->moved_at : backlog.oldest.value_or(now))));
    if (!position->is_lost()) row.set(kBacklog, backlog.rows);
    // The message may quote a row.
    const bool may_see = pg::call(pg::owns_relation, oid, GetUserId());
    if (!position->error.empty())
      row.set(kError,
              {rows::make_bytes(may_see ? position->error : "only the view's owner can see the message"), false});
    maintain::wake_worker_if_needed();
  }
  return rows::make_result(fcinfo, row);
}
