// A stand-in for other extensions, for tests only. Put it in shared_preload_libraries.
//
// Like pgaudit, TimescaleDB and Citus, it sets up state in its outer hooks and uses it in its inner ones. Where they
// would crash because an outer hook was skipped, it raises an error.
//
// It can also put a plan node of its own on top of a plan, and hide the plan beneath it: on every SELECT if
// ivm_neighbour.wrap_selects is on, and on every write to a table whose comment is 'taken over'.
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init(void);

// The signatures that differ between versions.
#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define RUN_ARGUMENTS query, direction, count
#else
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define RUN_ARGUMENTS query, direction, count, once
#endif
#if PG_VERSION_NUM >= 160000
#define CHECK_PARAMETERS List *entries, List *privileges, bool raise
#define CHECK_ARGUMENTS entries, privileges, raise
#else
#define CHECK_PARAMETERS List *entries, bool raise
#define CHECK_ARGUMENTS entries, raise
#endif

#define REQUIRE(condition, fault) \
  if (!(condition)) elog(ERROR, "ivm_neighbour: %s", fault)

// What the innermost outer hook is running. It allows one run of the planner, or one check of privileges.
typedef struct {
  enum { kNothing, kPlanner, kStart, kCopy, kOther } kind;
  const void* used_by;
} Frame;

static Frame frame = {kNothing, NULL};

#define WITHIN(new_kind, statement)  \
  do {                               \
    const Frame outer = frame;       \
    frame = (Frame){new_kind, NULL}; \
    PG_TRY();                        \
    { statement; }                   \
    PG_FINALLY();                    \
    { frame = outer; }               \
    PG_END_TRY();                    \
  } while (0)

static bool wrap_selects = false;
static List* started = NIL;  // the executor states that the ExecutorStart hook has seen

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_paths;
static create_upper_paths_hook_type next_upper_paths;
static ExecutorStart_hook_type next_start;
static ExecutorCheckPerms_hook_type next_check;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static ProcessUtility_hook_type next_utility;

// The plan node.

typedef struct {
  CustomScanState scan;
  PlanState* hidden;
} Wrapper;

static void begin_wrapper(CustomScanState* node, EState* executor, int flags) {
  ((Wrapper*)node)->hidden = ExecInitNode(linitial(((CustomScan*)node->ss.ps.plan)->custom_plans), executor, flags);
}

static TupleTableSlot* run_wrapper(CustomScanState* node) {
  TupleTableSlot* row = ExecProcNode(((Wrapper*)node)->hidden);
  return TupIsNull(row) ? NULL : ExecCopySlot(node->ss.ss_ScanTupleSlot, row);
}

static void end_wrapper(CustomScanState* node) { ExecEndNode(((Wrapper*)node)->hidden); }

static void rescan_wrapper(CustomScanState* node) { ExecReScan(((Wrapper*)node)->hidden); }

static Node* create_wrapper(CustomScan* plan) {
  static const CustomExecMethods methods = {.CustomName = "Neighbour",
                                            .BeginCustomScan = begin_wrapper,
                                            .ExecCustomScan = run_wrapper,
                                            .EndCustomScan = end_wrapper,
                                            .ReScanCustomScan = rescan_wrapper};
  Wrapper* wrapper = palloc0(sizeof(Wrapper));
  NodeSetTag(wrapper, T_CustomScanState);
  wrapper->scan.methods = &methods;
  return (Node*)wrapper;
}

static Plan* wrap(Plan* hidden) {
  static const CustomScanMethods methods = {"Neighbour", create_wrapper};
  CustomScan* wrapper = makeNode(CustomScan);
  ListCell* cell;
  foreach (cell, hidden->targetlist) {
    TargetEntry *output = flatCopyTargetEntry(lfirst(cell)), *input = flatCopyTargetEntry(output);
    Var* column = makeVarFromTargetEntry(INDEX_VAR, output);
    output->expr = (Expr*)column;
    input->expr = (Expr*)makeNullConst(column->vartype, column->vartypmod, column->varcollid);
    wrapper->scan.plan.targetlist = lappend(wrapper->scan.plan.targetlist, output);
    wrapper->custom_scan_tlist = lappend(wrapper->custom_scan_tlist, input);
  }
  wrapper->custom_plans = list_make1(hidden);
  wrapper->methods = &methods;
  return &wrapper->scan.plan;
}

static bool wants_to_wrap(const Query* query) {
  if (query->resultRelation == 0) return wrap_selects;
  const char* comment = GetComment(rt_fetch(query->resultRelation, query->rtable)->relid, RelationRelationId, 0);
  return comment != NULL && strcmp(comment, "taken over") == 0;
}

// The planner.

static PlannedStmt* plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  const bool wrapped = wants_to_wrap(query);
  PlannedStmt* volatile result = NULL;
  if (wrapped) options &= ~CURSOR_OPT_PARALLEL_OK;
  WITHIN(kPlanner, result = (next_planner ? next_planner : standard_planner)(query, text, options, parameters));
  if (wrapped) result->planTree = wrap(result->planTree);
  return result;
}

static void require_planner(const PlannerInfo* root) {
  REQUIRE(frame.kind == kPlanner && (frame.used_by == NULL || frame.used_by == root->glob),
          "the planner runs without planner_hook");
  frame.used_by = root->glob;
}

static void add_paths(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  require_planner(root);
  if (next_paths) next_paths(root, relation, number, entry);
}

static void add_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* in, RelOptInfo* out, void* extra) {
  require_planner(root);
  if (next_upper_paths) next_upper_paths(root, stage, in, out, extra);
}

// The executor.

static void forget(void* executor) { started = list_delete_ptr(started, executor); }

static void start(QueryDesc* query, int flags) {
  REQUIRE(ActiveSnapshotSet(), "a query starts without an active snapshot");
  REQUIRE(query->sourceText != NULL, "a query starts without its text");
  REQUIRE(debug_query_string != NULL || frame.kind != kNothing, "a query starts without debug_query_string");
  WITHIN(kStart, (next_start ? next_start : standard_ExecutorStart)(query, flags));

  MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
  started = lappend(started, query->estate);
  MemoryContextSwitchTo(previous);
  MemoryContextCallback* at_end = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(MemoryContextCallback));
  *at_end = (MemoryContextCallback){.func = forget, .arg = query->estate};
  MemoryContextRegisterResetCallback(query->estate->es_query_cxt, at_end);
}

// COPY checks privileges without the executor. So does the validation of a foreign key, which asks for no error.
static bool check(CHECK_PARAMETERS) {
  if (frame.kind != kCopy && raise) {
    REQUIRE(frame.kind == kStart && frame.used_by == NULL, "the executor starts without ExecutorStart_hook");
    frame.used_by = &frame;
  }
  return next_check == NULL || next_check(CHECK_ARGUMENTS);
}

static void require_started(const QueryDesc* query) {
  REQUIRE(list_member_ptr(started, query->estate), "a query runs that ExecutorStart_hook has not seen");
}

static void run(RUN_PARAMETERS) {
  require_started(query);
  WITHIN(kOther, (next_run ? next_run : standard_ExecutorRun)(RUN_ARGUMENTS));
}

static void finish(QueryDesc* query) {
  require_started(query);
  WITHIN(kOther, (next_finish ? next_finish : standard_ExecutorFinish)(query));
}

static void end(QueryDesc* query) {
  require_started(query);
  (next_end ? next_end : standard_ExecutorEnd)(query);
}

static void utility(PlannedStmt* statement, const char* text, bool read_only, ProcessUtilityContext context,
                    ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                    QueryCompletion* completion) {
  const ProcessUtility_hook_type next = next_utility ? next_utility : standard_ProcessUtility;
  WITHIN(IsA(statement->utilityStmt, CopyStmt) ? kCopy : kOther,
         next(statement, text, read_only, context, parameters, environment, destination, completion));
}

// A table access method that cannot fetch a row by its ctid, as a columnar one cannot.

static bool refuse_to_fetch(Relation table, ItemPointer place, Snapshot snapshot, TupleTableSlot* slot) {
  elog(ERROR, "ivm_neighbour: this table cannot fetch a row by its ctid");
}

PG_FUNCTION_INFO_V1(columnar_handler);
Datum columnar_handler(PG_FUNCTION_ARGS) {
  static TableAmRoutine routine;
  routine = *GetHeapamTableAmRoutine();
  routine.tuple_fetch_row_version = refuse_to_fetch;
  PG_RETURN_POINTER(&routine);
}

#define CHAIN(hook, next, own) (next = hook, hook = own)

void _PG_init(void) {
  DefineCustomBoolVariable("ivm_neighbour.wrap_selects", "Hides the plan of each SELECT beneath a custom node.", NULL,
                           &wrap_selects, false, PGC_USERSET, 0, NULL, NULL, NULL);
  CHAIN(planner_hook, next_planner, plan);
  CHAIN(set_rel_pathlist_hook, next_paths, add_paths);
  CHAIN(create_upper_paths_hook, next_upper_paths, add_upper_paths);
  CHAIN(ExecutorStart_hook, next_start, start);
  CHAIN(ExecutorCheckPerms_hook, next_check, check);
  CHAIN(ExecutorRun_hook, next_run, run);
  CHAIN(ExecutorFinish_hook, next_finish, finish);
  CHAIN(ExecutorEnd_hook, next_end, end);
  CHAIN(ProcessUtility_hook, next_utility, utility);
}
