// The first worker's care of the log.
#pragma once

namespace ivm::worker {

// Marks the positions that are further behind than ivm.max_backlog as lost, and deletes the log entries that nobody
// needs.
void clean_up_log();

}  // namespace ivm::worker
