// Starts a database's background worker from the sessions that write or read. Nothing needs preloading for that.
#pragma once

#include "log/positions.hpp"
#include "maintain/pool.hpp"

namespace ivm::maintain {

// A session checks at most this often whether the worker is running.
inline constexpr int64 kWorkerCheckInterval = 100 * kMillisecond;

// The positions that the worker serves: mirrors, other subscriptions that are not lost, deferred views that have a lag
// set, and immediate views that have a clock.
std::vector<log::Position> served_positions();

// Starts the worker unless it is running. It is cheap enough for every commit.
void wake_worker();
// The same, once this transaction commits. A worker that started sooner might find nothing to do, and exit.
void wake_worker_at_commit();
void wake_worker_if_asked();
// Like wake_worker(), but only if the worker would have something to serve. It is cheap enough for every read.
void wake_worker_if_needed();

}  // namespace ivm::maintain
