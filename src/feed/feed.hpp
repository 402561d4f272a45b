// The change feed: ivm.subscribe, ivm.changes and ivm.unsubscribe. While a view has subscriptions, its changes are
// appended to the log, and each subscription is a position in that log.
#pragma once

#include "pg/error.hpp"

namespace ivm::feed {

// Records all of the view's rows for its subscribers. Code that replaces the rows other than by maintenance, such as
// REFRESH, calls this with weight -1 before and with 1 after, so that subscribers get the difference.
void record_for_subscribers(Oid view, int64 weight);

// Called when a user-defined type has changed in a way that changes its values. If a column of the view contains that
// type, neither the logged rows nor the subscribers' copies are valid any longer, so the view's subscriptions are
// marked as lost.
void type_changed_for_subscribers(Oid view, Oid type);

}  // namespace ivm::feed
