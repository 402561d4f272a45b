#include "ddl/plain_bases.hpp"

#include "capture/routes.hpp"
#include "catalog/dependencies.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"

namespace ivm::ddl {
namespace {

struct RefreshStart {
  const Command* command;
  CommandId first_write;  // the refresh writes with this command ID and later ones
};

// The last refresh that has started for each materialized view. One that fails leaves its entry, which the next
// replaces.
std::map<Oid, RefreshStart>& refresh_starts() {
  static auto* const instance = new std::map<Oid, RefreshStart>;
  return *instance;
}

}  // namespace

// REFRESH CONCURRENTLY lets others read the base, so it is a writer like any other, and takes no lock before its
// commit. Any other refresh keeps the commits of the views above waiting, because they read the base. So it must not
// wait for those transactions later, and takes what it will need together with the base.
void lock_for_base_refresh(Oid base, const RefreshMatViewStmt& refresh) {
  if (refresh.concurrent) return;
  if (!catalog::is_populated(base)) {
    if (!refresh.skipData) exclude_writers(catalog::views_using(RelationRelationId, base));
    return;
  }
  const std::set<Oid> views = catalog::views_above({base}, catalog::is_populated);
  if (views.empty()) return;
  std::vector locks{pg::Lock::on_relation(base, AccessExclusiveLock)};
  for (const Oid table : catalog::base_tables_beneath(views)) {
    // The refreshes of two plain bases take turns, since each commit reads the other base. WITH NO DATA keeps all
    // writers out, because this transaction may go on to resume the views, and would have to wait for them then.
    const bool exclude = refresh.skipData || pg::call(get_rel_relkind, table) == RELKIND_MATVIEW;
    if (table != base) locks.push_back(pg::Lock::on_relation(table, exclude ? ShareRowExclusiveLock : AccessShareLock));
  }
  // The base's own query reads these.
  if (!refresh.skipData) pg::add_locks_on(catalog::tables_and_children_named_by(base), AccessShareLock, locks);
  pg::add_locks_on(views, refresh.skipData ? AccessExclusiveLock : AccessShareLock, locks);
  pg::LockSet().acquire(locks);
}

void before_base_refresh(const Command& command) {
  pg::call(CommandCounterIncrement);
  refresh_starts()[command.view] = {&command, GetCurrentCommandId(false)};
}

void after_base_refresh(const Command& command, const RefreshMatViewStmt& refresh) {
  const Oid base = command.view;
  const auto start = refresh_starts().extract(base);
  if (!catalog::is_populated(base)) return catalog::suspend_readers(base);
  // Another event trigger may have refreshed the base inside this command, and those rows are recorded already.
  if (refresh.concurrent && start && start.mapped().command == &command)
    return capture::Routes::of(base)->record_written_since(start.mapped().first_write);
  note_base_replaced(base);
  if (command.was_populated) return;
  for (const Oid reader : catalog::views_using(RelationRelationId, base)) resume(reader);
}

void note_base_replaced(Oid base) {
  if (!catalog::views_above({base}, catalog::is_populated).empty()) capture::note_replaced(base);
}

}  // namespace ivm::ddl
