// Keeps the log: appends a transaction's changes to it, records how far each deferred view has read, and
// removes the entries that nobody needs. maintain/catch_up.hpp applies the log to the deferred views.
#pragma once

#include "catalog/view.hpp"
#include "log/log.hpp"
#include "log/positions.hpp"
#include "maintain/catch_up.hpp"

namespace ivm::maintain {

// Appends the changes that this transaction has captured since the last call to the logs that have consumers.
void log_changes();

// The changes that a deferred view or a subscription has yet to read. This takes no lock on a view or a table.
log::Backlog backlog_of(const log::Position& position);

// Records that a deferred view reflects everything that the active snapshot sees, and trims its tables' logs.
void save_position(const catalog::View& view);

// Removes the entries of a relation's log that no consumer needs. A consumer that has just advanced passes its old
// cursor as `after`, and only the entries after that are examined. If two consumers advance at once they may both leave
// an entry, which the worker removes later.
void trim_log(Oid relation, const log::Cursor& after = {});
void trim_all_logs();
// Deletes a view's own position in the log, and perhaps those of the subscriptions to it.
enum class Subscriptions { kKeep, kDrop };
void drop_positions(Oid view, Subscriptions subscriptions);
// Called at commit. Trims every log if this transaction has dropped a position.
void trim_after_drops();

}  // namespace ivm::maintain
