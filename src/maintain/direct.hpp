// Runs the simplest plans without the executor, whose start-up costs more than a one-row delta does:
// filters and projections of a delta, and nested loops from it into indexes.
#pragma once

#include "maintain/statement.hpp"

namespace ivm::maintain {

// The setting ivm.direct_evaluation.
extern bool direct_evaluation;

class DirectPlan {
 public:
  // Null if the plan has any other node, such as another extension's. What it builds lives in the current memory
  // context, as the plan must.
  static std::unique_ptr<DirectPlan> compile(const PlannedStmt* statement);
  ~DirectPlan();

  void run(Arguments arguments, pg::Consumer consume) const;

  class Step;

 private:
  std::unique_ptr<Step> root_;
};

}  // namespace ivm::maintain
