#include "worker/ticks.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "maintain/catch_up.hpp"
#include "maintain/ticks.hpp"
#include "maintain/wake.hpp"
#include "pg/session.hpp"

namespace ivm::worker {
namespace {

using Pervasive = maintain::Tick::Pervasive;

// A view ticks this often even if no row crosses, so that a tick's range of time stays within a few key locks.
constexpr int64 kLongestBetweenTicks = 600 * maintain::kSecond;

int64 processor_time() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * maintain::kSecond + usage.ru_utime.tv_usec +
         usage.ru_stime.tv_usec;
}

// Whether the changes to the view's stored rows reach a subscriber or a deferred view.
bool is_followed(Oid view) {
  std::set<Oid> seen{view};
  for (std::vector pending{view}; !pending.empty();) {
    const Oid own = pending.back();
    pending.pop_back();
    if (capture::has_subscribers(own)) return true;
    for (const catalog::ViewPtr& reader : catalog::readers_of(own)) {
      if (reader->deferred) return true;
      if (seen.insert(reader->oid).second) pending.push_back(reader->oid);
    }
  }
  return false;
}

// The readers of an immediate view never use its stored pervasive values, so moving those would rewrite it for nothing.
Pervasive pervasive_values_of(const catalog::View& view) {
  const bool has_any = std::ranges::any_of(plan::clock_values(view.plan), &algebra::ClockValue::pervasive);
  return view.deferred || !has_any || is_followed(view.oid) ? Pervasive::kMove : Pervasive::kStay;
}

}  // namespace

TickPlan plan_tick(catalog::View& view) {
  const Pervasive pervasive = pervasive_values_of(view);
  const std::vector<algebra::ClockValue>& values = plan::clock_values(view.plan);
  const bool moves_every_row =
      pervasive == Pervasive::kMove && std::ranges::any_of(values, &algebra::ClockValue::pervasive);
  const bool counts_rows = !moves_every_row && std::ranges::any_of(values, [](const algebra::ClockValue& value) {
    return value.pace != algebra::Pace::kSteps;
  });
  using Detail = maintain::ClockLag::Detail;
  const auto lag = maintain::clock_lag(view, pervasive, counts_rows ? Detail::kRows : Detail::kValues);
  if (!lag || !lag->moved) return {};
  return {lag->rows != 0 || std::abs(GetCurrentTimestamp() - lag->moment) > kLongestBetweenTicks,
          lag->rows.value_or(0)};
}

void request_tick(const catalog::View& view) { maintain::request_tick(view.oid, pervasive_values_of(view)); }

void LastTicks::note(const catalog::View& view) {
  const std::set<Oid> moved = view.deferred ? maintain::clocks_moved_by(view) : std::set{view.oid};
  if (moved.empty()) return;
  std::erase_if(cursors_, [](const auto& entry) { return !catalog::is_incremental(entry.first); });
  const pg::LatestSnapshot snapshot;
  for (const Oid clock : moved) cursors_[clock] = log::Cursor::now();
}

bool LastTicks::explain_backlog_of(const catalog::View& view) const {
  const std::set<Oid> clocks = maintain::clocks_moved_by(view);
  return !clocks.empty() && std::ranges::all_of(clocks, [&](Oid clock) {
    const auto last = cursors_.find(clock);
    return last != cursors_.end() && !maintain::has_changes_after(view, last->second);
  });
}

TickThrottle::TickThrottle() : start_(processor_time()) {}

int64 TickThrottle::rest(int64 crossing_rows, int64 short_rest) const {
  constexpr int64 kRestPerWork = 200;
  const int64 full = kRestPerWork * (processor_time() - start_);
  return std::max(std::min(full, short_rest), full / std::max<int64>(crossing_rows, 1));
}

// The worker's own value has the priority of an override, so this one needs it too.
void TickPatience::apply() const {
  pg::call(set_config_option, "lock_timeout", std::to_string(milliseconds_).c_str(), PGC_SUSET, PGC_S_OVERRIDE,
           GUC_ACTION_LOCAL, true, 0, false);
}

// Writers are then held up for at most one part in 50 of the time.
int64 TickPatience::note_timeout() {
  constexpr int64 kPausePerWait = 50;
  return kPausePerWait * std::exchange(milliseconds_, std::min(2 * milliseconds_, kMost)) * maintain::kMillisecond;
}

}  // namespace ivm::worker
