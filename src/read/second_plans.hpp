// Keeps the plan with overlays that a statement needs while a view has pending rows, for as long as the statement's own
// plan lasts. A prepared statement is then not planned again for each read.
#pragma once

#include "pg/callback.hpp"
#include "pg/memory.hpp"

namespace ivm::read {

struct SecondPlan {
  std::set<Oid> views;  // those that it was asked to overlay
  int options = 0;      // the cursor options that it was planned with
  pg::Arena memory{CacheMemoryContext};
  PlannedStmt* statement = nullptr;
};

// `query` is the copy that `first` carries. `plan` plans it again, if the last second plan does not fit.
std::shared_ptr<const SecondPlan> second_plan(const PlannedStmt& first, const Query* query, const std::set<Oid>& views,
                                              int options, pg::Callback<PlannedStmt*()> plan);

}  // namespace ivm::read
