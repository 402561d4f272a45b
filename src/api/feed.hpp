// The change feed. A subscription is a position in its view's log, to which the view's changes are appended.
#pragma once

#include "pg/error.hpp"

namespace ivm::api {

// Whatever replaces a view's rows behind the maintainer's back calls this with -1 before and with 1 after,
// so that subscribers get the difference.
void record_for_subscribers(Oid view, int64 weight);

}  // namespace ivm::api
