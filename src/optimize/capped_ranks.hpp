// Stops counting a rank where the view can no longer tell its values apart:
//
//     SELECT id, row_number() OVER (PARTITION BY doc ORDER BY at DESC) = 1 AS is_latest FROM version
//
// Every row after the first is stored with the number 2. A new first row then changes one other row, and not all.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Sets WindowRule::cap. Call it after every rewrite that could give a rank another reader.
algebra::RelPtr cap_ranks(const algebra::RelPtr& root, const algebra::Builder& builder);

}  // namespace ivm::optimize
