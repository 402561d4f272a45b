// A view's clock values, as the parameters $1, $2 and so on of its queries.
#pragma once

#include "catalog/view.hpp"
#include "query/context.hpp"

namespace ivm::query {

std::vector<Oid> clock_types(const catalog::View& view);

bool reads_clock(const Query& query);

// The context's own clock values, or else the stored ones that the active snapshot sees. They are allocated in the
// current memory context.
ParamListInfo clock_parameters(const catalog::View& view, const Context& context);

}  // namespace ivm::query
