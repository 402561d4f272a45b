// Checks that a view's owner has the rights that maintenance needs, since maintenance runs as the owner.
#pragma once

#include "catalog/suspension.hpp"
#include "catalog/view.hpp"

namespace ivm::catalog {

// Reports a table whose row security applies to the owner, a query that is now refused, or a missing privilege. Last of
// all it reports that the functions of a populated view name objects that are not recorded: see catalog/bodies.hpp.
std::optional<Obstacle> find_missing_right(const View& view);
// The same, or else that another extension has taken one of its tables over.
std::optional<Obstacle> find_unmaintainable(const View& view);
// Whether the view has an obstacle in View::why_unmaintainable other than that last one, which a rebuild removes.
bool cannot_be_rebuilt(const View& view);
// Raises an error if row security applies to the owner, or the query has something that only release 0.1 accepted.
void refuse_unmaintainable(const View& view);
// Raises an error if the owner lacks a privilege.
void check_privileges_of_owner(const View& view);

}  // namespace ivm::catalog
