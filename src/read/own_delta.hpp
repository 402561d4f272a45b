// A view's pending delta: what this transaction's writes will do to it, computed without writing or keeping any lock.
#pragma once

#include "rows/grouper.hpp"

namespace ivm::read {

// The netted change that turns the stored rows which `snapshot` sees into the query's rows under it. No value if
// that cannot be known cheaply; the view must then be answered from its query.
std::optional<rows::Delta> own_delta(Oid view, Snapshot snapshot);

}  // namespace ivm::read
