#include "mirror/sql.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/receiver.hpp"
#include "pg/session.hpp"
#include "query/arguments.hpp"

namespace ivm::mirror {
namespace {

// The rewriter is what adds the policies. Only it is told to ignore FORCE, so that the table's triggers, and the
// functions that they call, are still bound by the policies of other tables. After an error the abort restores the
// flag.
Query* rewrite_without_policies(Query* query) {
  return pg::call([&] {
    Oid user = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&user, &context);
    SetUserIdAndSecContext(user, context | SECURITY_NOFORCE_RLS);
    const List* queries = QueryRewrite(query);
    SetUserIdAndSecContext(user, context);
    if (list_length(queries) != 1) elog(ERROR, "ivm: expected one query");
    return linitial_node(Query, queries);
  });
}

// The query names the table and its columns, and a user's function may have renamed those since the batch began.
void check_result(const Query& query, std::span<const rows::Column> result) {
  const std::vector<TargetEntry*> entries = pg::items<TargetEntry>(query.targetList);
  for (size_t i = 0; i < result.size(); ++i) {
    if (pg::call(exprType, pg::node(entries.at(i)->expr)) != result[i].type)
      pg::raise(ERRCODE_OBJECT_IN_USE, "the columns of a mirror were changed while it was being updated");
  }
}

}  // namespace

void run_query(const std::string& sql, query::Arguments arguments, std::span<const rows::Column> result,
               pg::Callback<void(rows::Row)> consume) {
  const pg::Arena memory;
  const pg::Use own(memory);
  const pg::LatestSnapshot snapshot;
  // Other extensions' hooks may expect this to be set, which it is not in the worker.
  const pg::Override<const char*> current(debug_query_string, sql.c_str());
  const query::ArgumentStores stores(arguments, true);
  Query* query = rewrite_without_policies(pg::analyze(sql, query::environment_of(arguments)));
  check_result(*query, result);
  const auto pass_on = [&](TupleTableSlot* slot) { consume({slot->tts_values, slot->tts_isnull}); };
  pg::Receiver receiver(pass_on);
  pg::call([&] {
    PlannedStmt* plan = pg_plan_query(query, sql.c_str(), 0, nullptr);
    QueryDesc* running = CreateQueryDesc(plan, sql.c_str(), GetActiveSnapshot(), InvalidSnapshot, &receiver, nullptr,
                                         stores.environment(), 0);
    ExecutorStart(running, 0);
    pg::run_executor(running);
    ExecutorFinish(running);
    ExecutorEnd(running);
    FreeQueryDesc(running);
  });
}

void make_constraints_immediate() {
  pg::call([] { AfterTriggerSetState(makeNode(ConstraintsSetStmt)); });
}

}  // namespace ivm::mirror
