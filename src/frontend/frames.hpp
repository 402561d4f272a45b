// Window frames: their SQL, and what they let maintenance know about a function.
#pragma once

#include "algebra/window_rule.hpp"
#include "pg/callback.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

struct Frame {
  struct Bound {
    const Node* offset;
    Oid in_range;
  };

  explicit Frame(const WindowClause& clause);

  bool has(int option) const { return (options & option) != 0; }
  // Whether it runs from the start of the partition to a place that moves with the row, and excludes nothing.
  bool is_prefix() const;
  // Whether it is all of the partition.
  bool is_whole() const;
  // Whether a bound may move backwards from one row to the next, as `'1 month' PRECEDING` does.
  bool is_irregular() const;
  // The whole partition, with the same exclusion.
  Frame widened() const;
  // The same rows, in the opposite sort order.
  Frame mirrored() const;
  algebra::Expr sql(const algebra::Expr& start_offset, const algebra::Expr& end_offset) const;

  int options;
  Bound start, end;
  Oid collation;  // of the sort key, for a RANGE with an offset
};

// `column_of` gives the column that holds an argument or the FILTER condition, unless that is a constant argument.
algebra::WindowRule rule_for(const WindowFunc& call, const Frame& frame,
                             pg::Callback<algebra::Col(const void*)> column_of);

}  // namespace ivm::frontend
