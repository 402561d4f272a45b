// The worker lock, which allows only one background worker in each database.
#pragma once

namespace ivm::worker {

// Returns false if another worker has the lock.
bool try_worker_lock();
void release_worker_lock();
// Whether a command such as DROP DATABASE, or CREATE DATABASE with this one as its template, has locked the database.
// Those wait only a few seconds for other sessions to leave, so the worker must exit.
bool must_leave_database();

}  // namespace ivm::worker
