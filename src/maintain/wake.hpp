// Starts a database's background worker from the sessions that write or read. Nothing needs preloading for that.
#pragma once

#include "log/positions.hpp"

namespace ivm::maintain {

inline constexpr int64 kMillisecond = 1000, kSecond = 1000 * kMillisecond;
// For how long a session trusts that the worker which it has seen is still there.
inline constexpr int64 kLookAgain = 100 * kMillisecond;

// The subscriptions that are not lost, and the deferred views that have a lag to keep.
std::vector<log::Position> clients();

// Starts the worker unless it is running. It is cheap enough for every commit.
void wake_worker();
// The same, if a view has a lag to keep or a subscriber to tell. It is cheap enough for every read.
void wake_worker_if_needed();

}  // namespace ivm::maintain
