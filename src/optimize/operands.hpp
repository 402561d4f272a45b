// Makes columns of the expressions by which a join compares an intermediate result, so that it can be indexed by them.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

algebra::RelPtr compute_operands(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
