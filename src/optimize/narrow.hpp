// Keeps the groups of a decorrelated subquery only for the keys that the outer query can ask for.
//
//     SELECT ... FROM part p JOIN item i ON i.part = p.id
//     WHERE p.brand = 'x' AND i.quantity < (SELECT avg(quantity) FROM item WHERE part = p.id)
//
// Only the parts of that brand need an average, so the subquery's input is joined to their distinct ids. The price is
// that when a part begins to pass the filter, maintenance must read all its items. So this is done in two cases. In
// one, the outer query joins the same two tables by the same columns, and pays that price anyway. In the other, each
// group belongs to one outer row, and the filter is of a kind that updates seldom change: a range, a pattern, or IN.
#pragma once

#include "optimize/decorrelate.hpp"

namespace ivm::optimize {

// `groups` is joined to `outer` by `conjuncts`. Returns it, perhaps without some groups that no outer row matches.
algebra::RelPtr narrow_groups(const algebra::RelPtr& outer, const algebra::RelPtr& groups,
                              const algebra::Exprs& conjuncts, algebra::Builder& builder);

// Whether the groups only say which keys exist, and a semi join that stores nothing should serve instead. That is so
// if the outer query wants some of the keys, and a lookup is likely to stop at one of the first rows that it reads.
bool is_better_looked_up(const algebra::Rel& outer, const Lifted& groups);

// Whether the columns include the primary key of one of the node's tables. Only speed may depend on it.
bool has_one_row_for(const algebra::Rel& rel, const algebra::Cols& cols);

}  // namespace ivm::optimize
