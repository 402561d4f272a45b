// The hooks are installed by the first read that needs them, so that other sessions do not pay for them.
#include "read/function_calls.hpp"

#include "frontend/inline_body.hpp"

namespace ivm::read {
namespace {

// The innermost read that is running a view's query.
struct QueryRead {
  const catalog::View* view = nullptr;
  Snapshot snapshot = nullptr;
};
QueryRead query_read;

ExecutorStart_hook_type start_after_bodies = nullptr;
ExecutorRun_hook_type run_after_bodies = nullptr;
fmgr_hook_type call_after_bodies = nullptr;

bool is_body_in_read(const QueryDesc* statement) {
  if (query_read.view == nullptr || statement->operation != CMD_SELECT || statement->dest == nullptr) return false;
  // PL/pgSQL sends the rows of RETURN QUERY to a tuplestore, and all others to SPI.
  const CommandDest receiver = statement->dest->mydest;
  return receiver == DestSQLFunction || receiver == DestSPI || receiver == DestTuplestore;
}

// The executor expects a statement's snapshot to be the active one, both when it starts and when it runs.
void start_body(QueryDesc* statement, int flags) {
  const bool in_read = is_body_in_read(statement);
  if (in_read) {
    PushActiveSnapshot(query_read.snapshot);
    UnregisterSnapshot(std::exchange(statement->snapshot, RegisterSnapshot(GetActiveSnapshot())));
  }
  (start_after_bodies != nullptr ? start_after_bodies : standard_ExecutorStart)(statement, flags);
  if (in_read) PopActiveSnapshot();
}

// The other arguments depend on the server's version.
template <class... Arguments>
void run_body(QueryDesc* statement, Arguments... arguments) {
  const bool in_read = is_body_in_read(statement);
  if (in_read) PushActiveSnapshot(statement->snapshot);
  (run_after_bodies != nullptr ? run_after_bodies : standard_ExecutorRun)(statement, arguments...);
  if (in_read) PopActiveSnapshot();
}

// The server calls this for a function with SET clauses, after it has applied them. It undoes this change with those.
void enter_body(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (call_after_bodies != nullptr) call_after_bodies(event, function, state);
  if (event != FHET_START || query_read.view == nullptr) return;
  pg::entry([&] {
    if (!query_read.view->uses.inlined.contains({ProcedureRelationId, function->fn_oid})) return;
    Oid temporary = InvalidOid, toast = InvalidOid;
    GetTempNamespaceState(&temporary, &toast);
    if (temporary == InvalidOid) return;
    const std::string path = frontend::with_temporary_last(namespace_search_path);
    pg::call(set_config_option, "search_path", path.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
             /*changeVal=*/true, /*elevel=*/0, /*is_reload=*/false);
  });
}

void install_body_hooks() {
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  start_after_bodies = std::exchange(ExecutorStart_hook, start_body);
  const ExecutorRun_hook_type run = run_body;
  run_after_bodies = std::exchange(ExecutorRun_hook, run);
  call_after_bodies = std::exchange(fmgr_hook, enter_body);
}

}  // namespace

void with_functions_as_inlined(const catalog::View& view, pg::Callback<void()> work) {
  const bool inlines = !view.uses.inlined.empty();
  if (inlines) install_body_hooks();
  const pg::Override<QueryRead> read(
      query_read, inlines && ActiveSnapshotSet() ? QueryRead{&view, GetActiveSnapshot()} : QueryRead());
  work();
}

}  // namespace ivm::read
