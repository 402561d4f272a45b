// Deferred views: the same program as an immediate view, fed from the log and run under one snapshot.
#pragma once

#include "catalog/view.hpp"
#include "log/log.hpp"
#include "log/positions.hpp"

namespace ivm::maintain {

// Appends what this transaction has recorded since the last call to the logs that have consumers.
void log_changes();

// Brings a view, if it is deferred, and the deferred views beneath it up to one moment: now. Those that read an
// immediate view which this transaction has changed are postponed until its commit.
void catch_up(Oid view);
// Until then, this transaction reads such a view by running its query.
bool is_postponed(Oid view);
bool has_postponed();
void finish_postponed();
// Forgets what a subtransaction and its children have postponed.
void forget_postponed(SubTransactionId subtransaction);
// When the oldest change that this would apply was made, if there is one.
std::optional<TimestampTz> behind_since(const catalog::View& view);
// What a consumer has yet to read. It takes no lock on a view or a table.
log::Backlog backlog_of(const log::Position& position);

// Fixes the snapshot at the present, brings the deferred views beneath `view` up to it, and calls `work`.
void at_one_moment(Oid view, const std::function<void()>& work);
// Records that a deferred view has seen all that the active snapshot does, and trims its tables' logs.
void save_position(const catalog::View& view);

// Removes the entries of a relation's log that no consumer needs. One that has moved need only look `after` its old
// cursor; what two that move at once leave behind, the worker removes.
void trim_log(Oid relation, const log::Cursor& after = {});
// Forgets a view's own position, and with `subscriptions` those too. The log is trimmed at commit.
void drop_positions(Oid view, bool subscriptions);
void trim_after_drops();

}  // namespace ivm::maintain
