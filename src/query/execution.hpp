// Plans and runs maintenance queries through the server's ordinary entry points. Other extensions set up in their
// planner and executor hooks the state on which their inner hooks rely, so none may be skipped.
#pragma once

#include "query/statement.hpp"

namespace ivm::query {

// A cursor option that tells our own planner hook to read views as they are stored, as maintenance does.
inline constexpr int kPlanStoredRows = 1 << 30;

enum class Workload {
  kProbes,  // a small change, which uses an index wherever there is one
  kBatch,   // a large change
  // No arguments, and it may run in parallel.
  kWholeView,
  // The first rows of a join with subqueries that have not been built. They have no statistics, and a nested loop over
  // one that is taken for a single row could run far longer than the build. So joins hash wherever they can.
  kSample
};

PlannedStmt* plan_query(const catalog::View& view, Query* analyzed, const Label& label, Workload workload,
                        ParamListInfo clock);
// The last column that the plan returns is the weight.
void execute_plan(const PlannedStmt& statement, const Label& label, Arguments arguments, ParamListInfo clock,
                  rows::Consumer consume);

// Whether execute_plan writes each plan to the server log.
inline bool logs_plans() { return log_min_messages <= DEBUG2; }

// Visits the nodes of a plan and of its subplans, but does not look inside another extension's node.
void for_each_node(const PlannedStmt& statement, pg::Callback<void(const Plan&)> visit);

}  // namespace ivm::query
