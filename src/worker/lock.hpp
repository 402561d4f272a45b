// The lock that lets only one worker run in a database.
#pragma once

namespace ivm::worker {

// False if another process has the lock.
bool try_worker_lock();
void release_worker_lock();
// DROP DATABASE, and copying it as a template, wait only a few seconds for its sessions to leave.
bool database_is_wanted();
}  // namespace ivm::worker
