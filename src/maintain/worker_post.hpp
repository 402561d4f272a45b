// The post of a database's worker: who holds it, and when sessions start one to fill it.
#pragma once

#include "log/positions.hpp"

namespace ivm::maintain {

inline constexpr int64 kMillisecond = 1000, kSecond = 1000 * kMillisecond;
// For how long a session trusts that the worker which it has seen is still there.
inline constexpr int64 kLookAgain = 100 * kMillisecond;

// False if another process has the post.
bool become_the_worker();
void leave_the_post();
// DROP DATABASE, and copying it as a template, wait only a few seconds for its sessions to leave.
bool database_is_wanted();
// The subscriptions that are not lost, and the deferred views that have a lag to keep.
std::vector<log::Position> clients();

}  // namespace ivm::maintain
