// Computes a step afresh, but makes the same choices among tied rows as the view has made.
//
// Those choices show in the step's backing table. A stored row or value is kept if some order of the tied rows gives
// it, and is replaced by a fresh one if not. So the result is a right one, and as near to the stored one as can be.
#pragma once

#include "verify/calls.hpp"
#include "verify/evaluator.hpp"

namespace ivm::verify {

struct StepResult {
  rows::Delta rows;
  // The columns that another order of the tied rows might change. None if the step has met no ties that matter. Rows
  // count as tied here even if an inherited order tells them apart: see own_keys.hpp.
  algebra::ColSet open;
};

StepResult reconcile_groups(const Evaluator& evaluator, const algebra::Rel& rel);      // a Reduce
StepResult reconcile_partitions(const Evaluator& evaluator, const algebra::Rel& rel);  // a Window
StepResult reconcile_first_rows(const Evaluator& evaluator, const algebra::Rel& rel);  // a Limit

// A lookup join stores no choice, since it always breaks ties in the same way. These are the columns that another way
// might change.
algebra::ColSet open_in_lookup_join(const Evaluator& evaluator, const algebra::Rel& rel);

}  // namespace ivm::verify
