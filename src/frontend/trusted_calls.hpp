// Hides the label of a trusted VOLATILE function from the server's planner.
//
// The planner uses no index and no hash join for a condition with a volatile call, and does not flatten a subquery that
// has one. So delta queries make the call through ivm.call_trusted, which is STABLE: see api/trusted_call.cpp.
#pragma once

#include "frontend/rules.hpp"

namespace ivm::frontend {

// The expression, with each such call `f(a, b)` replaced by `ivm.call_trusted('f'::regprocedure, a, b)`.
Node* with_stable_calls(Node* expression, const Rules& rules);

}  // namespace ivm::frontend
