// These hooks see every statement, so until they meet a materialized view they stay plain C.
#include "read/internal.hpp"

#include "catalog/registry.hpp"
#include "log/log_table.hpp"

namespace ivm::read {
namespace {

ExecutorStart_hook_type start_after_guard = nullptr;

void refuse_if_internal(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_MATVIEW) return;
  pg::entry([relation = entry->relid] {
    if (catalog::is_incremental(relation) || !(catalog::is_backing_table(relation) || log::is_log_table(relation)) ||
        pg::call(superuser))
      return;
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "permission denied for " + pg::relation_label(relation) + ", which holds the extension's own state",
              "Read the incremental view instead. If a tool reads every relation, make it skip the schema ivm.");
  });
}

// Two executor flags let the server open an unpopulated view, and both skip the check. EXEC_FLAG_EXPLAIN_ONLY runs
// nothing. Maintenance passes EXEC_FLAG_WITH_NO_DATA, and checks its plans itself. A user's statement returns no rows
// under that flag, but a WITH query in it may still write some, so such a statement is checked.
void start_guarded(QueryDesc* statement, int flags) {
  (start_after_guard != nullptr ? start_after_guard : standard_ExecutorStart)(statement, flags);
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  if ((flags & EXEC_FLAG_WITH_NO_DATA) != 0 && !statement->plannedstmt->hasModifyingCTE) return;
  const List* entries = statement->plannedstmt->rtable;
  for (int i = 0; i < list_length(entries); ++i) refuse_if_internal(list_nth_node(RangeTblEntry, entries, i));
}

#if PG_VERSION_NUM >= 180000
ExecutorCheckPerms_hook_type check_after_guard = nullptr;

// COPY reads a materialized view without the executor. Its one entry comes from no FROM clause.
bool check_copy(List* entries, List* privileges, bool raise) {
  if (list_length(entries) == 1 && !linitial_node(RangeTblEntry, entries)->inFromCl)
    refuse_if_internal(linitial_node(RangeTblEntry, entries));
  return check_after_guard == nullptr || check_after_guard(entries, privileges, raise);
}
#endif

}  // namespace

void guard_internal_relations() {
  start_after_guard = std::exchange(ExecutorStart_hook, start_guarded);
#if PG_VERSION_NUM >= 180000
  check_after_guard = std::exchange(ExecutorCheckPerms_hook, check_copy);
#endif
}

}  // namespace ivm::read
