#include "maintain/ticks.hpp"

#include "log/positions.hpp"
#include "pg/before_commit.hpp"
#include "pg/session.hpp"

namespace ivm::maintain {
namespace {

struct TickRequest {
  Oid view;
  Tick::Pervasive pervasive;
  SubTransactionId subtransaction;
};

std::vector<TickRequest>& tick_requests() {
  static auto* const instance = new std::vector<TickRequest>;
  return *instance;
}

}  // namespace

std::optional<ClockLag> clock_lag(catalog::View& view, Tick::Pervasive pervasive, ClockLag::Detail detail) {
  if (!has_clock(view) || readiness_of(view) != Readiness::kReady) return std::nullopt;
  const pg::TransientLocks locks;
  // A rebuild empties the backing tables in a way that is not MVCC-safe, so the snapshot must follow these locks.
  for (const auto& [step, backing] : view.stores.value().backing_tables) {
    if (!pg::call(ConditionalLockRelationOid, backing.table, AccessShareLock)) return std::nullopt;
  }
  if (view.is_stale()) return std::nullopt;
  const pg::LatestSnapshot snapshot;
  return Driver().clock_lag(view, {view.deferred ? Tick::To::kTransaction : Tick::To::kPresent, pervasive}, detail);
}

bool clock_has_moved(catalog::View& view) {
  const std::optional<ClockLag> lag = clock_lag(view, Tick::Pervasive::kMove, ClockLag::Detail::kValues);
  return lag ? lag->moved : has_clock(view);
}

void request_tick(Oid view, Tick::Pervasive pervasive) {
  pg::expect_work_at_commit(view);
  if (const std::optional<Tick> known = requested_tick(view); !known || known->pervasive != Tick::Pervasive::kMove)
    tick_requests().push_back({view, pervasive, GetCurrentSubTransactionId()});
}

void request_ticks_beneath(const catalog::View& view) {
  for (const Oid oid : view.clocks) {
    if (const catalog::ViewPtr own = catalog::live_view(oid); own && clock_has_moved(*own)) request_tick(oid);
  }
}

std::optional<Tick> requested_tick(Oid view) {
  std::optional<Tick> tick;
  for (const TickRequest& request : tick_requests()) {
    if (request.view == view) tick = {Tick::To::kPresent, request.pervasive};
  }
  return tick;
}

std::set<Oid> views_to_tick() {
  std::set<Oid> views;
  for (const TickRequest& request : tick_requests()) views.insert(request.view);
  return views;
}

void forget_ticks(SubTransactionId subtransaction) {
  std::erase_if(tick_requests(), [&](const TickRequest& request) { return request.subtransaction >= subtransaction; });
}

// The position's cursor is never used: an immediate view reads no log.
void enlist_for_ticks(const catalog::View& view) {
  if (log::find_position(view.oid, "")) return;
  pg::call(GetTopFullTransactionId);
  log::Position{view.oid, "", view.owner, log::Cursor::now(), log::Position::State::kActive, GetCurrentTimestamp(), ""}
      .save();
}

}  // namespace ivm::maintain
