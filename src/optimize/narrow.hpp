// Keeps a subquery's groups only for the keys that the outer query can ask for.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// `groups` is joined to `outer` by `conjuncts`. Returns it, perhaps without some groups that no outer row matches.
algebra::RelPtr narrow_groups(const algebra::RelPtr& outer, const algebra::RelPtr& groups,
                              const algebra::Exprs& conjuncts, algebra::Builder& builder);

}  // namespace ivm::optimize
