// A generated query, with a cached plan for each size class of its arguments.
#pragma once

#include "catalog/view.hpp"
#include "query/context.hpp"
#include "query/label.hpp"

namespace ivm::query {

class Statement {
 public:
  // The query returns the columns of `result`, then a bigint weight. `step` is the step that runs it, if one does.
  Statement(const catalog::View& view, std::string sql, rows::ShapePtr result, std::optional<int> step = std::nullopt);
  Statement(Statement&&) noexcept;
  ~Statement();

  // Runs under the active snapshot, as the current user. With no arguments it may run in parallel, so then `consume`
  // must not update or delete a row.
  void run(Context& context, Arguments arguments, rows::Consumer consume);
  // The same for a query that does not belong to maintenance.
  void run(Arguments arguments, rows::Consumer consume) {
    Context context;
    run(context, arguments, consume);
  }
  // All the rows that it returns, or null if there are none.
  rows::Delta collect(Context& context, Arguments arguments);
  rows::Delta no_rows() const { return std::make_shared<rows::Rows>(result_); }
  // Call it after catching an error from a run, which may have left a cached plan in any state.
  void forget_plans();
  // Whether a run may open only the partitions that its arguments need. An estimate opens them all.
  bool may_be_pruned() const;
  // The planner's estimates.
  double cost(Context& context, Arguments arguments) { return top_node(context, arguments).total_cost; }
  double estimated_rows(Context& context, Arguments arguments) { return top_node(context, arguments).plan_rows; }
  // Checks that the server accepts the query, with arguments of these shapes.
  void validate(std::span<const rows::ShapePtr> arguments) const;

 private:
  struct Prepared;
  Prepared& prepared(const Context& context, Arguments arguments);
  Prepared& prepared(const Context& context, Arguments arguments, const std::set<Oid>& overlaid);
  const Plan& top_node(Context& context, Arguments arguments);
  // The parameters for a query, or null if it has none.
  ParamListInfo clock_for(const Query& query, const Context& context) const;
  // Runs a plan that is made for the arguments' values, if that is likely to leave most partitions out.
  bool run_pruned(const Context& context, Arguments arguments, rows::Consumer consume);
  Query* analyze(QueryEnvironment* environment) const;
  const Label& label();

  const catalog::View& view_;
  std::string sql_;
  rows::ShapePtr result_;
  std::optional<int> step_;
  std::optional<Label> label_;                              // made when the query is first planned
  std::map<std::string, std::unique_ptr<Prepared>> plans_;  // by the arguments' size classes, and the overlaid tables
  std::optional<size_t> tables_;                            // how many the query reads, with all their partitions
  std::set<std::string> ineffective_;                       // sets of constants that have not pruned enough
};

}  // namespace ivm::query
