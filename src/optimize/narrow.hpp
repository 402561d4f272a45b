// Keeps the groups of a decorrelated subquery only for the keys that the outer query can ask for.
//
//     SELECT ... FROM part p JOIN item i ON i.part = p.id
//     WHERE p.brand = 'x' AND i.quantity < (SELECT avg(quantity) FROM item WHERE part = p.id)
//
// Only the parts of that brand need an average, so the subquery's input is joined to their distinct ids. The price is
// that when a part begins to pass the filter, maintenance must read all its items. So this is done only if the outer
// query joins the same two tables by the same columns, and pays that price anyway.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// `groups` is joined to `outer` by `conjuncts`. Returns it, perhaps without some groups that no outer row matches.
algebra::RelPtr narrow_groups(const algebra::RelPtr& outer, const algebra::RelPtr& groups,
                              const algebra::Exprs& conjuncts, algebra::Builder& builder);

}  // namespace ivm::optimize
