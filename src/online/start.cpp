#include "online/start.hpp"

#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "maintain/catch_up.hpp"
#include "maintain/deposits.hpp"
#include "monitor/progress.hpp"
#include "pg/patience.hpp"

namespace ivm::online {
namespace {

bool lacks_triggers(Oid table) {
  const pg::TransientLocks transient;
  pg::call(LockRelationOid, table, AccessShareLock);
  return pg::class_row(table) && !catalog::is_captured(table);
}

void add_triggers(pg::Procedure& procedure, Oid table) {
  const std::vector locks{pg::Lock::on_relation(table, ShareRowExclusiveLock)};
  pg::Patience patience;
  for (bool done = false; !done;) {
    outwait(procedure, locks);
    procedure.run([&] {
      done = patience.try_acquire(locks);
      if (done && lacks_triggers(table)) catalog::ensure_triggers(table);
    });
  }
}

// Returns the relations that the twin scans.
std::vector<Oid> start_capture(pg::Procedure& procedure, const Twin& twin) {
  // The list is made again, because a transaction may have attached a partition without seeing the twin.
  for (std::optional<std::vector<Oid>> captured;;) {
    std::vector<Oid> sources, lacking;
    procedure.run([&] {
      monitor::report_phase(twin.view, monitor::Phase::kWaitingForWriters);
      sources = catalog::tables_scanned_by(*twin.load());
    });
    if (sources == captured) return sources;
    procedure.run([&] { std::ranges::copy_if(sources, std::back_inserter(lacking), lacks_triggers); });
    // One table at a time, so that no writer waits while the triggers of many partitions are created.
    for (const Oid table : lacking) add_triggers(procedure, table);
    outwait_writers_of(procedure, sources);
    captured = sources;
  }
}

}  // namespace

void capture_and_compute(pg::Procedure& procedure, const Twin& twin) {
  std::vector<Oid> views = start_capture(procedure, twin);
  procedure.run([&] { std::erase_if(views, std::not_fn(catalog::is_incremental)); });
  for (const Oid view : views) {
    procedure.run([&] {
      // As when a deferred view is created, the deferred views beneath it are brought up to the present.
      if (catalog::is_deferred(view) && twin.mode == ddl::Mode::kDeferred) maintain::catch_up(view);
      maintain::settle_now(view);
    });
  }
  // That fails if a partition comes or goes meanwhile.
  procedure.run_until_serializable([&] { twin.compute(); });
}

void outwait(pg::Procedure& procedure, const std::vector<pg::Lock>& locks) {
  procedure.wait([&] { pg::outwait_holders(locks); });
}

void outwait_writers_of(pg::Procedure& procedure, const std::vector<Oid>& relations) {
  std::vector<pg::Lock> locks;
  pg::add_locks_on(relations, ShareLock, locks);
  outwait(procedure, locks);
}

}  // namespace ivm::online
