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

std::vector<pg::Lock> locks_to_drop(Oid twin) {
  std::vector<pg::Lock> locks;
  add_locks_on_stores(twin, locks);
  for (const Oid above : catalog::views_above({twin}, catalog::is_twin)) add_locks_on_stores(above, locks);
  return locks;
}

std::set<Oid> drop_twin(Oid twin) {
  if (!catalog::is_twin(twin)) return {};
  std::set<Oid> tables = catalog::tables_and_children_named_by(twin);
  for (const Oid above : catalog::views_using(RelationRelationId, twin)) tables.merge(drop_twin(above));
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(twin)) position.erase();
  if (const Oid view = catalog::view_of_twin(twin)) {
    log::lock_position(view, build_subscription(view));
    pg::LatestSnapshot::advance();
    if (const auto position = log::find_position(view, build_subscription(view))) position->erase();
    pg::call(CacheInvalidateRelcacheByRelid, view);
  }
  pg::call(CommandCounterIncrement);
  // Any role can create a plain view of the twin, and must not keep it alive by that.
  pg::drop_relation(twin, DROP_CASCADE);
  return tables;
}

std::optional<std::set<Oid>> try_drop_twin(Oid twin) {
  std::set<Oid> tables;
  const auto drop = [&] {
    // Writers wait meanwhile, and someone may be using an object that depends on the twin.
    constexpr int kMilliseconds = 25;
    const pg::Override<int> timeout(LockTimeout, kMilliseconds);
    tables = drop_twin(twin);
    pg::check_interrupts();
    return true;
  };
  return pg::Patience().try_acquire(locks_to_drop(twin), drop) ? std::optional(tables) : std::nullopt;
}

}  // namespace ivm::maintain
