#include "monitor/profile.hpp"

#include "explain/explain.hpp"

namespace ivm::monitor {
namespace {

double milliseconds(int64 microseconds) { return static_cast<double>(microseconds) / 1000; }

}  // namespace

void Profile::record_step(int position, TimestampTz start, const rows::Rows* delta) {
  const int64 time = GetCurrentTimestamp() - start;
  if (time >= slowest_) {
    slowest_ = time;
    slowest_step_ = position;
  }
  if (log_min_messages > DEBUG1 || position == kWritingTheView) return;
  // It goes to the server log alone: a writer may have no right to know how many rows its change has joined.
  pg::call([&] {
    elog(LOG_SERVER_ONLY, "ivm: view \"%s\", step %d: " INT64_FORMAT " rows in %.3f ms", view_.name.c_str(), position,
         delta != nullptr ? delta->size() : 0, milliseconds(time));
  });
}

void Profile::log(const Tally& tally) const {
  const int64 threshold = pg::config().log_min_duration;
  if (threshold < 0 || tally[kMicroseconds] < threshold * 1000) return;
  const std::string name = pg::relation_sql(view_.oid);
  const std::string step =
      slowest_step_ == kWritingTheView
          ? "writing the view"
          : "step " + std::to_string(slowest_step_) + " (" + explain::describe_step(view_.plan, slowest_step_) + ")";
  const char* what = tally[kRebuilds] > 0 ? "rebuild" : is_build_ ? "build" : "maintenance";
  // A client can ask for LOG messages. One that may not read the view must not learn how it has changed.
  const bool may_read = pg::call(pg_class_aclcheck, view_.oid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  pg::call([&] {
    ereport(
        may_read ? LOG : LOG_SERVER_ONLY,
        errmsg_internal("duration: %.3f ms  %s of incremental view %s; slowest: %s, %.3f ms",
                        milliseconds(tally[kMicroseconds]), what, name.c_str(), step.c_str(), milliseconds(slowest_)),
        is_build_ ? 0
                  : errdetail_internal("Rows in: " INT64_FORMAT ". Rows out: " INT64_FORMAT
                                       ". Waiting for other writers: %.3f ms.",
                                       tally[kRowsIn], tally[kRowsOut], milliseconds(waited_)));
  });
}

}  // namespace ivm::monitor
