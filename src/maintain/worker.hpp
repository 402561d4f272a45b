// The background worker: one for each database that needs it, started by the sessions that write or read.
// It keeps deferred views within their lag, tells subscribers of changes, and enforces the cap on the log.
#pragma once

#include "pg/error.hpp"

namespace ivm::maintain {

// The setting ivm.max_backlog, in kilobytes.
extern int max_backlog;

inline constexpr const char* kFeedChannel = "ivm_changes";

// Starts the worker unless it is running. It is cheap enough for every commit.
void wake_worker();
// The same, if a view has a lag to keep or a subscriber to tell. It is cheap enough for every read.
void wake_worker_if_needed();

}  // namespace ivm::maintain
