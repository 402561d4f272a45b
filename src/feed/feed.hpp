// The change feed. A subscription is a position in its view's log, to which the view's changes are appended.
#pragma once

#include "pg/error.hpp"

namespace ivm::feed {

// Whatever replaces a view's rows behind the maintainer's back calls this with -1 before and with 1 after,
// so that subscribers get the difference.
void record_for_subscribers(Oid view, int64 weight);

// Called when a type of the user's has changed in a way that changes its values. If the view has a column of it,
// neither the logged rows nor the consumers' copies fit any longer, so its subscriptions are lost.
void type_changed_for_subscribers(Oid view, Oid type);

}  // namespace ivm::feed
