// Runs queries on behalf of a view: its definition, or its stored rows.
#pragma once

#include "catalog/view.hpp"
#include "rows/rows.hpp"

namespace ivm::read {

// The shape of the view's rows.
rows::ShapePtr shape_of(Oid view);

struct Parameter {
  Oid type;
  rows::Value value;
};

enum class From {
  kQuery,       // the view's definition
  kView,        // what a statement that names the view gets
  kStoredRows,  // its table, even if this transaction has yet to maintain it
  // The same, with the columns that depend on the clock evaluated for the values in the first parameters.
  kReevaluatedRows,
  kStoredRowsWithSystemColumns  // ctid, xmin, xmax and cmin follow the view's own
};

// A WHERE clause, including the keyword, over the view's columns under the names c1, c2, ...
struct Filter {
  std::string where;
  std::vector<Parameter> parameters;
};

// Reads as the view's owner, under the view's settings and the given snapshot. Returns the planner's estimate of the
// cost.
Cost run_as_owner(const catalog::View& view, From from, const Filter& filter, Snapshot snapshot,
                  pg::Callback<void(TupleTableSlot*)> consume);
Cost cost_as_owner(const catalog::View& view, From from, const Filter& filter);

}  // namespace ivm::read
