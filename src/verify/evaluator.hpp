// Evaluates a view's plan from its tables, one step at a time.
//
// A step reads the rows that have been settled for the steps beneath it, and never their backing tables. So a wrong
// row in a backing table cannot make a wrong row of the view look right.
#pragma once

#include "query/statement.hpp"
#include "render/queries.hpp"
#include "verify/own_keys.hpp"

namespace ivm::verify {

// One of the queries whose rows are gathered by key.
struct KeyedRows {
  algebra::Expr query;
  std::vector<rows::Column> columns;
  std::vector<size_t> keys;  // positions among the columns
};

// For each of several queries, its rows that have one key.
using GroupRows = std::vector<std::vector<rows::Row>>;

class Evaluator : public algebra::SqlWriter {
 public:
  // Without `backing_tables`, which writes the queries that read them, every step counts as having no stored rows.
  Evaluator(const catalog::View& own_view, const render::Queries* backing_tables)
      : SqlWriter(own_view.plan.columns), view(own_view), own_keys(own_view), backing_tables_(backing_tables) {}

  // A node's settled rows if it has them, and otherwise its operator over its inputs.
  algebra::Expr query(const algebra::Rel& rel) const override;
  // The rows of a step's backing table.
  algebra::Expr stored(const algebra::Rel& rel) const;
  void settle(const algebra::Rel& rel, rows::Delta result);

  std::vector<rows::Column> types_of(const algebra::Cols& cols) const { return rows::columns_of(columns(), cols); }
  rows::ShapePtr shape_of(const algebra::Cols& cols) const { return rows::make_shape(types_of(cols)); }
  // Runs a query that returns the columns of `shape`.
  void run(const algebra::Expr& select, const rows::ShapePtr& shape, pg::Callback<void(rows::Row)> consume) const;
  rows::Delta collect(const algebra::Expr& select, const algebra::Cols& cols) const;
  // Calls `visit` for each value of the keys. Groups spill at work_mem, but the one that is visited is all in memory.
  // Its rows and the current memory context last only for the call.
  void for_each_group(const std::vector<KeyedRows>& queries, pg::Callback<void(const GroupRows&)> visit) const;

  const catalog::View& view;
  const OwnKeys own_keys;

 private:
  const render::Queries* backing_tables_;
  std::vector<rows::Delta> settled_;                 // the arguments d0, d1, ... of each query
  std::map<const algebra::Rel*, size_t> arguments_;  // positions in settled_
};

// The row that read::image_of has encoded, in the current memory context.
rows::Row row_from_bytes(const rows::Shape& shape, std::string_view bytes);

}  // namespace ivm::verify
