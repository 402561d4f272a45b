// A generated query, with a cached plan for each size class of its arguments.
#pragma once

#include "catalog/view.hpp"
#include "rows/grouper.hpp"

namespace ivm::query {

// Arguments are the named relations d0, d1, ...; one that the query does not read may be null.
using Arguments = std::span<const rows::Delta>;

// Whether an argument has more rows than ivm.batch_rows.
bool is_batch(Arguments arguments);

// While set, a query that has to wait for a lock fails with ERRCODE_LOCK_NOT_AVAILABLE. Any error of a
// query then sets the second flag.
extern bool in_haste, failed_in_haste;

class Statement {
 public:
  // The query returns the columns of `result`, then a bigint.
  Statement(const catalog::View& view, std::string sql, rows::ShapePtr result);
  Statement(Statement&&) noexcept;
  ~Statement();

  // Runs under the active snapshot, as the current user. With no arguments it may run in parallel, so then `consume`
  // must not update or delete a row.
  void run(Arguments arguments, rows::Consumer consume);
  rows::Delta collect(Arguments arguments);
  rows::Delta no_rows() const { return std::make_shared<rows::Rows>(result_); }
  double cost(Arguments arguments);
  // Checks that the server accepts the query, with arguments of these shapes.
  void validate(std::span<const rows::ShapePtr> arguments) const;

 private:
  struct Prepared;
  Prepared& prepared(Arguments arguments);
  // Runs a plan that is made for the arguments' values, if that is likely to leave most partitions out.
  bool run_pruned(Arguments arguments, rows::Consumer consume);
  Query* analyze(QueryEnvironment* environment) const;

  const catalog::View& view_;
  std::string sql_;
  rows::ShapePtr result_;
  std::map<std::string, std::unique_ptr<Prepared>> plans_;
  std::optional<size_t> tables_;  // that the query reads
  std::set<std::string> futile_;  // sets of constants that have not pruned enough
};

}  // namespace ivm::query
