#include "maintain/deposits.hpp"

#include "capture/routes.hpp"
#include "catalog/indexes.hpp"
#include "catalog/outdating.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/errors.hpp"
#include "maintain/rebuild.hpp"
#include "maintain/wake.hpp"
#include "pg/before_commit.hpp"
#include "pg/compat.hpp"
#include "pg/stamps.hpp"
#include "plan/groups.hpp"

namespace ivm::maintain {
namespace {

// What the session knows about the escrow of one view.
struct KnownEscrow {
  uint64 clear_at = 0;  // the horizon of the last snapshot that saw no deposit
  uint64 generation = 0;
  std::vector<catalog::Store> stores;  // as of that generation of the catalog cache
};

KnownEscrow& known_escrow(Oid view) {
  static auto* const all = new std::map<Oid, KnownEscrow>;
  return (*all)[view];
}

std::map<Oid, Settle>& settling_requests() {
  static auto* const instance = new std::map<Oid, Settle>;
  return *instance;
}

const std::vector<catalog::Store>& stores_with_escrow(Oid view) {
  KnownEscrow& known = known_escrow(view);
  if (known.generation == catalog::cache_generation()) return known.stores;
  const uint64 generation = catalog::cache_generation();
  std::vector<catalog::Store> stores;
  for (const int step : std::set(catalog::escrow_of(view))) {
    const Oid table = catalog::backing_table_of(view, step);
    catalog::watch(table);
    stores.push_back(catalog::describe_store(table, pg::call(get_attnum, table, "hash")));
  }
  known.generation = generation;
  return known.stores = std::move(stores);
}

bool try_lock_to_read(const catalog::Store& store, Snapshot snapshot) {
  return store.locator != InvalidOid && catalog::try_lock_backing_table(store.table, snapshot) &&
         pg::call(ConditionalLockRelationOid, store.locator, AccessShareLock);
}

}  // namespace

std::set<int> wanted_escrow(const catalog::View& view) {
  return view.deferred || view.uses.foreign_bytes ? std::set<int>() : plan::steps_with_escrow(view.plan);
}

const char* escrow_obstacle(const catalog::View& view) {
  if (view.uses.foreign_bytes) return "a read could not match rows with an extension's type by their bytes";
  if (!view.stores) return nullptr;
  if (view.label.escrow.empty()) return "the view has no escrow before ALTER EXTENSION ivm UPDATE, or its next refresh";
  if (view.stores->rows.may_refuse_rows) return "an index on the view may reject the new row";
  return capture::Routes::of(view.oid)->empty() ? nullptr : "another view or a subscriber needs the new row";
}

// A SERIALIZABLE reader learns of a writer only when that changes a row of the view.
bool may_deposit(const catalog::View& view) {
  return !view.label.escrow.empty() && !(pg::kViewsTakePredicateLocks && IsolationIsSerializable()) &&
         escrow_obstacle(view) == nullptr;
}

// If every transaction that has touched a deposit had ended before both snapshots, then they see the same deposits.
bool may_have_deposits(Oid view, Snapshot snapshot) {
  if (snapshot == nullptr || !IsMVCCSnapshot(snapshot) || catalog::escrow_of(view).empty()) return false;
  const uint64 clear_at = known_escrow(view).clear_at;
  if (clear_at == 0 || snapshot->takenDuringRecovery) return true;
  const uint64 latest = pg::Stamp::of_deposits(view).latest();
  return latest != 0 && latest >= std::min(clear_at, pg::horizon_of(snapshot));
}

std::optional<store::EscrowState> state_of_escrow(Oid view, Snapshot snapshot) {
  const pg::TransientLocks locks;
  const pg::Untracked untracked;
  const uint64 generation = catalog::cache_generation();
  store::EscrowState state = store::EscrowState::kNoSlots;
  for (const catalog::Store& store : stores_with_escrow(view)) {
    if (!try_lock_to_read(store, snapshot) || generation != catalog::cache_generation()) return std::nullopt;
    state = std::max(state, store::state_of_escrow(store, snapshot));
  }
  return state;
}

bool has_deposits(Oid view, Snapshot snapshot) {
  if (!may_have_deposits(view, snapshot)) return false;
  const std::optional<store::EscrowState> state = state_of_escrow(view, snapshot);
  if (!state) return true;
  // The deposits may be from before a restart.
  if (state == store::EscrowState::kDeposits) return wake_worker(), true;
  known_escrow(view).clear_at = pg::horizon_of(snapshot);
  return false;
}

void request_settling(Oid view, Settle settle) {
  pg::expect_work_at_commit(view);
  settling_requests()[view] = settle;
}

const std::map<Oid, Settle>& requested_settling() { return settling_requests(); }

void forget_settling() { settling_requests().clear(); }

void settle_now(Oid oid, LOCKMODE mode) {
  const pg::LatestSnapshot snapshot;
  if (!has_deposits(oid, pg::call(GetActiveSnapshot))) return;
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    locks.push_back(pg::Lock::on_relation(oid, mode));
    if (const catalog::ViewPtr view = catalog::live_view_without_locks(oid)) add_locks_to_maintain(*view, locks);
  });
  const catalog::ViewPtr view = catalog::live_view(oid);
  // A view that is not ready will be rebuilt, which is a change like any other for those that follow it.
  if (!view || readiness_of(*view) != Readiness::kReady) return;
  // The groups will change from a state that this transaction's own snapshot may not have seen, and its earlier reads
  // may have kept the deposits among their pending rows.
  capture::note_moved();
  with_view_named_in_errors(*view, Activity::kBeforeCommit, [&] {
    Driver driver;
    Work work{Readiness::kReady, std::vector<rows::Delta>(view->plan.steps.size())};
    work.escrow.settle = Settle::kAllGroups;
    if (driver.apply(*view, std::move(work)) == Outcome::kApplied) return;
    warn_of_damage(*view, Repair::kNow);
    exclude_commits(*view);
    rebuild(driver, oid);
  });
  pg::call(CommandCounterIncrement);
}

}  // namespace ivm::maintain
