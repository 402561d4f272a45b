// Runs the simplest plans without the executor, whose start-up costs more than a one-row delta does:
// filters and projections of a delta, and nested loops from it into indexes.
#pragma once

#include "query/statement.hpp"

namespace ivm::query {

class DirectPlan {
 public:
  // Returns null if the plan has any other kind of node, such as another extension's. It allocates in the current
  // memory context, which must be the one that holds `statement`.
  static std::unique_ptr<DirectPlan> compile(const PlannedStmt* statement);
  ~DirectPlan();

  void run(Arguments arguments, ParamListInfo clock, rows::Consumer consume) const;

  class PlanNode;

 private:
  std::unique_ptr<PlanNode> root_;
  std::vector<ExprContext*> contexts_;  // of all its nodes
};

}  // namespace ivm::query
