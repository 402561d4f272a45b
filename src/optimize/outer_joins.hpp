// Replaces an outer join by a cheaper kind, where the filter above it keeps only the matched rows or only the others.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// `a LEFT JOIN b ON ... WHERE b.id IS NULL` becomes NOT EXISTS, which does not read all matches of a row. Call it
// before decorrelate(), and after simplify().
algebra::RelPtr find_anti_joins(const algebra::RelPtr& root, algebra::Builder& builder);

// An equality with a right column rejects the padded rows. So the join becomes an inner one, which has the equality as
// a key. This is what `WHERE at = (SELECT max(at) ...)` needs once its subquery is a join. Call it after simplify().
algebra::RelPtr find_inner_joins(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
