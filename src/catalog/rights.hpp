// What a view's owner must be allowed to do for the view to be maintained.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// A privilege that the owner lacks, such as `TRIGGER on "orders"`.
std::optional<std::string> missing_privilege(const View& view);
// The same or row security, as a clause.
std::optional<std::string> find_missing_right(const View& view);
// Raises an error if row security applies to the owner, or the query has something that only release 0.1 accepted.
void refuse_unmaintainable(const View& view);

}  // namespace ivm::catalog
