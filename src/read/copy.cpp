// These hooks see every statement, so they stay plain C: no destructors, no exceptions.
#include "read/copy.hpp"

#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "maintain/deposits.hpp"
#include "pg/nodes.hpp"
#include "read/hooks.hpp"
#include "read/pending.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace ivm::read {

#if PG_VERSION_NUM >= 180000
namespace {

ProcessUtility_hook_type next_utility = nullptr;
ExecutorCheckPerms_hook_type next_check = nullptr;
bool saw_utility = false;

const CopyStmt* copy_from_relation(const PlannedStmt* statement) {
  const CopyStmt* copy = IVM_AS(CopyStmt, statement->utilityStmt);
  return copy != nullptr && !copy->is_from && copy->relation != nullptr ? copy : nullptr;
}

bool stored_rows_are_wrong(Oid relation) {
  return pg::entry([&] { return must_bypass(relation, ActiveSnapshotSet() ? GetActiveSnapshot() : nullptr); });
}

// Turns COPY v TO into COPY (SELECT ... FROM v) TO.
PlannedStmt* as_query(const PlannedStmt* original) {
  auto* statement = static_cast<PlannedStmt*>(copyObjectImpl(original));
  auto* copy = castNode(CopyStmt, statement->utilityStmt);
  SelectStmt* select = makeNode(SelectStmt);
  for (int i = 0; i < std::max(list_length(copy->attlist), 1); ++i) {
    ColumnRef* column = makeNode(ColumnRef);
    column->fields = lappend(NIL, copy->attlist != NIL ? list_nth(copy->attlist, i) : makeNode(A_Star));
    ResTarget* target = makeNode(ResTarget);
    target->val = pg::node(column);
    column->location = target->location = -1;
    select->targetList = lappend(select->targetList, target);
  }
  select->fromClause = lappend(NIL, std::exchange(copy->relation, nullptr));
  copy->attlist = NIL;
  copy->query = pg::node(select);
  return statement;
}

void utility(PlannedStmt* statement, const char* text, bool read_only, ProcessUtilityContext context,
             ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
             QueryCompletion* completion) {
  saw_utility = true;
  if (const CopyStmt* copy = copy_from_relation(statement);
      copy != nullptr && stored_rows_are_wrong(RangeVarGetRelid(copy->relation, AccessShareLock, true)))
    statement = as_query(statement);
  (next_utility != nullptr ? next_utility : standard_ProcessUtility)(statement, text, read_only, context, parameters,
                                                                     environment, destination, completion);
}

[[noreturn]] void refuse_late_copy(Oid view) {
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not copy incremental view \"%s\" as this transaction's snapshot sees it", get_rel_name(view)),
          errhint("Retry the transaction, or use COPY (SELECT ...) TO."));
  pg_unreachable();
}

bool has_pending_rows(Oid view) {
  return pg::entry([&] {
    if (catalog::is_deferred(view) ||
        !(catalog::follows_clock(view) || maintain::has_deposits(view, GetActiveSnapshot())))
      return false;
    const std::optional<Pending> pending = find_pending(view, GetActiveSnapshot());
    return !pending || !pending->empty();
  });
}

// The COPY reads nothing but the view, which it has locked by now, so a new snapshot is as good as its own.
void renew_snapshot(Oid view) {
  if (IsolationUsesXactSnapshot()) refuse_late_copy(view);
  PopActiveSnapshot();
  PushActiveSnapshotWithLevel(GetTransactionSnapshot(), ActivePortal->createLevel);
  ActivePortal->portalSnapshot = GetActiveSnapshot();
}

// Handles a COPY that has itself caused this library to load, and so was already past the utility hook. COPY checks
// privileges before it reads, so this hook still runs in time.
bool check_privileges(List* entries, List* privileges, bool raise) {
  if (!saw_utility && ActivePortal != nullptr && list_length(ActivePortal->stmts) == 1 &&
      copy_from_relation(linitial_node(PlannedStmt, ActivePortal->stmts)) != nullptr && list_length(entries) == 1 &&
      ActiveSnapshotSet() && ActivePortal->portalSnapshot == GetActiveSnapshot()) {
    const Oid relation = linitial_node(RangeTblEntry, entries)->relid;
    if (stored_rows_are_wrong(relation) && pg::entry([&] { return refreshed_after(relation, GetActiveSnapshot()); }))
      renew_snapshot(relation);
    if (stored_rows_are_wrong(relation) && has_pending_rows(relation)) refuse_late_copy(relation);
  }
  return next_check == nullptr || next_check(entries, privileges, raise);
}

}  // namespace

void install_copy_hooks() {
  next_utility = std::exchange(ProcessUtility_hook, utility);
  next_check = std::exchange(ExecutorCheckPerms_hook, check_privileges);
}
#else
void install_copy_hooks() {}
#endif

}  // namespace ivm::read
