// ivm.dry_run: does what COMMIT would do to the views in a subtransaction, and rolls that back.
// The rollback also releases every lock that maintenance has taken.
#include "capture/changes.hpp"
#include "ddl/rebuilds.hpp"
#include "maintain/commit.hpp"
#include "monitor/report.hpp"
#include "pg/compat.hpp"
#include "pg/subtransaction.hpp"
#include "rows/results.hpp"

namespace ivm::api {
namespace {

// A commit begins with this. The triggers may fail, and may write the tables of views. The rollback makes them pending
// again, and restores the transaction's SET CONSTRAINTS. The function that a commit uses would delete them.
void fire_deferred_triggers() {
  pg::call([] {
    ConstraintsSetStmt* all_immediate = makeNode(ConstraintsSetStmt);
    AfterTriggerSetState(all_immediate);
  });
}

std::vector<monitor::Report> rehearse() {
  std::vector<monitor::Report> reports;
  const monitor::Collector collector(reports);
  capture::seal();
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, [] {
    fire_deferred_triggers();
    ddl::run_pending_rebuilds();
    maintain::rehearse_commit();
  });
  if (error != nullptr) throw pg::Error{error};
  // This frees the views' own changes, which were captured for the views above.
  capture::seal();
  return reports;
}

// A view can run more than once in a commit, as when it is rebuilt and a view beneath it then changes.
std::vector<monitor::Report> one_for_each_view(const std::vector<monitor::Report>& reports) {
  std::vector<monitor::Report> merged;
  std::map<Oid, size_t> positions;
  for (const monitor::Report& report : reports) {
    const auto [position, is_new] = positions.emplace(report.view, merged.size());
    if (is_new) merged.push_back({report.view, {}});
    for (size_t i = 0; i < monitor::kCounters; ++i) merged[position->second].tally[i] += report.tally[i];
  }
  return merged;
}

// Even that a view has work to do can tell which rows a write has joined. A writer could so probe the view's other
// tables, and leave no trace. The view may also be gone, if a deferred trigger created it.
bool may_see(Oid view) {
  return pg::class_row(view) && pg::call(pg_class_aclcheck, view, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

void add_report(FunctionCallInfo call, const monitor::Report& report) {
  Interval time{report.tally[monitor::kMicroseconds], 0, 0};
  const std::array values{ObjectIdGetDatum(report.view), Int64GetDatum(report.tally[monitor::kRowsIn]),
                          Int64GetDatum(report.tally[monitor::kRowsOut]), PointerGetDatum(&time)};
  const std::array<bool, 4> nulls{};
  rows::add_result(call, {values.data(), nulls.data()});
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_dry_run) {
  using namespace ivm;
  pg::call(PreventCommandIfParallelMode, "ivm.dry_run()");
  // Maintenance is such an operation, so this also keeps a view's function from running the view's program within
  // itself.
  if (InSecurityRestrictedOperation()) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "cannot call ivm.dry_run() within a security-restricted operation",
              "Call it in a statement of its own, not from the query of a view or from an index.");
  }
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  for (const monitor::Report& report : api::one_for_each_view(api::rehearse())) {
    if (api::may_see(report.view)) api::add_report(fcinfo, report);
  }
  return 0;
}
