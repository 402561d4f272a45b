// Rewrites that keep the rows and make the graph smaller.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Merges nested blocks, and moves each filter as close to its table as outer joins allow.
algebra::RelPtr simplify(const algebra::RelPtr& root, const algebra::Builder& builder, algebra::Shaping shaping);

// Drops the columns, aggregates and window functions that nothing reads.
algebra::RelPtr prune(const algebra::RelPtr& root);

}  // namespace ivm::optimize
