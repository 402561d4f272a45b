#include "ddl/compaction.hpp"

#include "catalog/backing_tables.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"

namespace ivm::ddl {
namespace {

std::set<Oid>& rewritten() {
  static auto* const instance = new std::set<Oid>;
  return *instance;
}

}  // namespace

void note_rewritten(Oid view) { rewritten().insert(view); }

void compact_backing_tables() {
  if (rewritten().empty()) return;
  const pg::LatestSnapshot snapshot;
  for (const Oid view : std::exchange(rewritten(), {})) {
    // A rollback to a savepoint may have undone the rewrite, and released the lock that keeps writers away.
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, view);
    if (!pg::call(pg::holds_lock, &tag, AccessExclusiveLock)) continue;
    for (const Oid table : catalog::backing_tables_of(view)) pg::call(pg::rewrite_table, table);
  }
}

void forget_rewritten() { rewritten().clear(); }

}  // namespace ivm::ddl
