#include "worker/escrows.hpp"

#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit.hpp"
#include "maintain/deposits.hpp"
#include "maintain/wake.hpp"
#include "pg/stamps.hpp"
#include "worker/session.hpp"

namespace ivm::worker {
namespace {

constexpr int64 kTendEvery = 200 * maintain::kMillisecond;
// A deleted slot leaves work for VACUUM, so slots are kept for this long after their last use.
constexpr int64 kSlotLife = 10 * maintain::kSecond;
constexpr int64 kRestAfterFailure = 30 * maintain::kSecond;

}  // namespace

void EscrowKeeper::find_views() {
  if (!pg::Stamp::of_deposits().is_set_since(horizon_)) return;
  in_transaction([&] {
    const uint64 horizon = pg::horizon_of(pg::call(GetActiveSnapshot));
    for (const Oid view : catalog::all_views()) {
      if (pg::Stamp::of_deposits(view).is_set_since(horizon_) && !catalog::escrow_of(view).empty())
        watches_.try_emplace(view);
    }
    horizon_ = horizon;
  });
}

bool EscrowKeeper::tend(Oid view, Watch& watch) {
  const TimestampTz now = GetCurrentTimestamp();
  if (const uint64 stamp = pg::Stamp::of_deposits(view).latest(); std::exchange(watch.stamp, stamp) != stamp)
    watch.active_at = now;
  if (now < watch.retry_at && watch.retry_at - now <= kRestAfterFailure) return true;
  bool has_slots = true;
  const std::optional<Failure> failure = in_transaction([&] {
    const bool live = catalog::is_incremental(view) && catalog::is_populated(view);
    const auto state =
        live ? maintain::state_of_escrow(view, pg::call(GetActiveSnapshot)) : store::EscrowState::kNoSlots;
    has_slots = state != store::EscrowState::kNoSlots;
    const bool has_deposits = state == store::EscrowState::kDeposits;
    if (!has_deposits && (state != store::EscrowState::kEmptySlots || std::abs(now - watch.active_at) < kSlotLife))
      return;
    maintain::request_settling(view, has_deposits ? maintain::Settle::kFreeGroups : maintain::Settle::kAllGroups);
    maintain::maintain_before_commit();
  });
  if (failure && failure->sqlstate != ERRCODE_LOCK_NOT_AVAILABLE) {
    watch.retry_at = now + kRestAfterFailure;
    pg::notify(LOG, failure->message, "Reads of the view raise the same error until a write corrects its cause.");
  }
  return has_slots;
}

bool EscrowKeeper::tend() {
  if (const TimestampTz now = GetCurrentTimestamp(); std::abs(now - tended_at_) >= kTendEvery) {
    tended_at_ = now;
    find_views();
    std::erase_if(watches_, [&](auto& entry) { return !tend(entry.first, const_cast<Watch&>(entry.second)); });
  }
  return !watches_.empty();
}

}  // namespace ivm::worker
