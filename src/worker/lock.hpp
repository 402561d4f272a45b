// The worker locks, which allow one first worker in each database, and one extra worker of each rank in the cluster.
#pragma once

#include <optional>

namespace ivm::worker {

// Returns false if another worker has the lock.
bool try_worker_lock();
void release_worker_lock();
// Takes the lock of the lowest rank that is free, if there is one.
std::optional<int> take_extra_rank();
// Whether a command such as DROP DATABASE, or CREATE DATABASE with this one as its template, has locked the database.
// Those wait only a few seconds for other sessions to leave, so the worker must exit.
bool must_leave_database();

}  // namespace ivm::worker
