#include "maintain/twins.hpp"

#include "catalog/backing_tables.hpp"
#include "catalog/dependencies.hpp"
#include "catalog/twins.hpp"
#include "log/positions.hpp"
#include "pg/matviews.hpp"
#include "pg/patience.hpp"
#include "pg/session.hpp"

namespace ivm::maintain {

std::string build_subscription(Oid relation) { return std::string(1, '\0') + "build " + std::to_string(relation); }

void add_locks_on_stores(Oid view, std::vector<pg::Lock>& locks) {
  locks.push_back({log::position_lock(view, ""), ExclusiveLock});
  locks.push_back(pg::Lock::on_relation(view, AccessExclusiveLock));
  pg::add_locks_on(catalog::backing_tables_of(view), AccessExclusiveLock, locks);
}

void drop_twin(Oid twin) {
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(twin)) position.erase();
  if (const Oid view = catalog::view_of_twin(twin)) {
    log::lock_position(view, build_subscription(view));
    pg::LatestSnapshot::advance();
    if (const auto position = log::find_position(view, build_subscription(view))) position->erase();
    pg::call(CacheInvalidateRelcacheByRelid, view);
  }
  pg::call(CommandCounterIncrement);
  pg::drop_relation(twin);
}

std::optional<std::set<Oid>> try_drop_twin(Oid twin) {
  std::vector<pg::Lock> locks;
  add_locks_on_stores(twin, locks);
  if (!pg::Patience().try_acquire(locks)) return std::nullopt;
  std::set<Oid> tables = catalog::tables_and_children_named_by(twin);
  if (catalog::is_twin(twin)) drop_twin(twin);
  return tables;
}

}  // namespace ivm::maintain
