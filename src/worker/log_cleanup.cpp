#include "worker/log_cleanup.hpp"

#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "catalog/twins.hpp"
#include "log/log_table.hpp"
#include "maintain/deferred.hpp"
#include "maintain/twins.hpp"
#include "pg/config.hpp"
#include "pg/lock_set.hpp"
#include "worker/session.hpp"

namespace ivm::worker {
namespace {

// Drops the subscriptions of roles that no longer exist. This cannot be done earlier, because DROP ROLE fires no
// event trigger.
void drop_orphaned_subscriptions() {
  for (const log::Position& position : log::positions_of(InvalidOid)) {
    if (!position.is_subscription() || pg::call(GetUserNameFromId, position.role, true) != nullptr) continue;
    if (!log::try_lock_position(position.view, position.name)) continue;
    pg::LatestSnapshot::advance();
    const std::optional<log::Position> latest = log::find_position(position.view, position.name);
    if (!latest || latest->role != position.role) continue;
    latest->erase();
    pg::call(CacheInvalidateRelcacheByRelid, position.view);
  }
}

// A crash, or the end of its session, keeps an online build from dropping its twin.
void drop_abandoned_twins() {
  std::vector<Oid> twins;
  in_transaction([&] { twins = catalog::all_twins(); });
  for (const Oid twin : twins) {
    std::set<Oid> tables;
    in_transaction([&] {
      const pg::Lock build{catalog::build_lock(catalog::view_of_twin(twin)), ExclusiveLock};
      if (pg::LockSet().try_acquire({&build, 1})) tables = maintain::try_drop_twin(twin).value_or(tables);
    });
    for (const Oid table : tables) in_transaction([&] { catalog::release_triggers_without_delay(table); });
  }
}

}  // namespace

void clean_up_log() {
  drop_abandoned_twins();
  const TimestampTz start = GetCurrentTimestamp();
  const int64 cap = int64{pg::config().max_backlog} * 1024;
  std::vector<log::Position> behind;
  in_transaction([&] {
    if (!log::has_log_tables()) return;
    drop_orphaned_subscriptions();
    for (log::Position& position : log::positions_of(InvalidOid)) {
      const bool reads_log = position.is_subscription() || catalog::is_deferred(position.view);
      if (reads_log && maintain::backlog_of(position).bytes > cap) behind.push_back(std::move(position));
    }
  });
  for (const log::Position& old : behind) {
    change_position(old.view, old.name, [&](log::Position& position) {
      const log::Backlog backlog = maintain::backlog_of(position);
      if (backlog.bytes <= cap) return;
      if (!position.is_subscription() && !position.is_lost()) position.moved_at = backlog.oldest.value_or(start);
      position.state = log::Position::State::kLost;
      // A lost view still needs a cursor, so that the changes which are logged during its rebuild are kept.
      position.cursor = log::Cursor::now();
      if (position.is_subscription()) pg::call(CacheInvalidateRelcacheByRelid, position.view);
    });
  }
  in_transaction([] {
    if (log::has_log_tables()) maintain::trim_all_logs();
  });
}

}  // namespace ivm::worker
