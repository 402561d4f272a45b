// The need for a rebuild is recorded in the database, where maintenance checks anyway and where a rollback undoes it.
// An immediate view is labelled as damaged, and a deferred view loses its position in the log.
#include "ddl/rebuilds.hpp"

#include "catalog/source_locks.hpp"
#include "catalog/suspension.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"
#include "log/positions.hpp"
#include "maintain/deferred.hpp"
#include "pg/before_commit.hpp"

namespace ivm::ddl {
namespace {

// The views that this transaction has marked. needs_rebuild tells whether a mark still stands.
std::set<Oid>& candidates() {
  static auto* const instance = new std::set<Oid>;
  return *instance;
}

bool needs_rebuild(const catalog::View& view) {
  return view.deferred ? !log::find_position(view.oid, "") : view.label.damaged;
}

}  // namespace

void rebuild_at_commit(const catalog::View& view) {
  std::vector locks{pg::Lock::on_relation(view.oid, ExclusiveLock)};
  add_locks_to_build(view.oid, view.deferred, locks);
  std::ranges::copy(catalog::source_locks(view, view.uses.tables).value(), std::back_inserter(locks));
  pg::LockSet().acquire(locks);
  if (view.deferred) {
    maintain::drop_positions(view.oid, maintain::Subscriptions::kKeep);
  } else if (catalog::Label label = catalog::Label::read(view.oid); !std::exchange(label.damaged, true)) {
    label.write(view.oid);
  }
  candidates().insert(view.oid);
  pg::expect_work_at_commit(view.oid);
}

bool may_await_rebuild(Oid view) { return candidates().contains(view); }

void run_pending_rebuilds() {
  if (candidates().empty()) return;
  const pg::LatestSnapshot snapshot;
  std::set<std::pair<int, Oid>> views;
  for (const Oid oid : candidates()) {
    if (const catalog::ViewPtr view = catalog::live_view(oid)) views.emplace(view->depth, oid);
  }
  for (const auto& [depth, oid] : views) {
    pg::LatestSnapshot::advance();
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view || !needs_rebuild(*view)) continue;
    if (view->why_unmaintainable) {
      catalog::suspend_unmaintainable(*view, catalog::Occasion::kCommit);
    } else {
      populate(oid, Contents::kStale, Capture::kRunning);
    }
  }
}

void forget_pending_rebuilds() { candidates().clear(); }

}  // namespace ivm::ddl
