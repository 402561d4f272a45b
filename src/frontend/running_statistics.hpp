// Writes an average, variance or standard deviation over a window in terms of sums and counts, whose values are all of
// their state.
#pragma once

#include "frontend/context.hpp"
#include "pg/callback.hpp"

namespace ivm::frontend {

// `add` lowers another aggregate over the same window, and returns its value. No value for any other call.
std::optional<algebra::Expr> from_running_sums(const WindowFunc& call, Context& context,
                                               pg::Callback<algebra::Expr(const WindowFunc&)> add);

}  // namespace ivm::frontend
