// The checks on the arguments and the caller's privileges with which ivm's SQL functions begin.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Raises an error unless the relation is an incremental view.
void check_incremental(Oid oid);
// Raises an error unless the current user owns the view.
void check_owner(Oid view);
// Raises an error in a read-only transaction (and so on a standby) or in a parallel query. `function` is the name for
// the message.
void check_may_write(const char* function);
// The first argument of the function, which must not be null.
Oid view_argument(FunctionCallInfo fcinfo, const char* function);
// The same after the three checks above.
Oid owned_view(FunctionCallInfo fcinfo, const char* function);
// What readable_view does with a view that is unpopulated or suspended.
enum class Unpopulated { kRefused, kAllowed };
// Checks that the relation is an incremental view and that the user may read it, then locks and loads it.
ViewPtr readable_view(Oid oid, Unpopulated unpopulated);

}  // namespace ivm::catalog
