// Tracks the order in which PostgreSQL would return a relation's rows.
//
// SQL promises no order below the outermost query. But PostgreSQL keeps the order of a sorted subquery or of a
// function's rows, and LIMIT, DISTINCT ON, window functions and aggregates make it visible:
//
//     SELECT array_agg(x) FROM (SELECT * FROM t ORDER BY y) s
//
// The algebra has no order, so the sort keys are passed up as extra columns, and the operator that depends on them
// sorts by them. This is called the inherited order.
#pragma once

#include "algebra/rel.hpp"
#include "pg/server.hpp"

namespace ivm::frontend {

// One key of an order.
struct OrderKey {
  enum class Cause {
    kOrderBy,   // the user asked for it
    kOperator,  // a window or DISTINCT ON had to sort
    kPosition,  // the row's number in a function or VALUES, its branch of UNION ALL, or its iteration in a recursion
    kIdentity,  // any order will do, but the rows that a lateral join makes from one left row must stay together
  };

  algebra::Col col = 0;  // 0 if no column has been made for the key yet: see Lowering::numbered
  const SortGroupClause* clause = nullptr;
  Cause cause = Cause::kOrderBy;
  const void* source = nullptr;  // the part of the query that can supply `col`
  algebra::Col visible = col;    // the column by which the query itself would name the same value
  algebra::Cols expansion = {};  // in a lateral join: the right side's columns, if this orders its rows
  bool unique = false;           // no two rows tie on the keys up to this one
  bool corrected = false;        // release 0.1 did not keep this key, so a view that uses it needs a rebuild
};
using Ordering = std::vector<OrderKey>;

// An ascending key. With `col` 0 it stands for one that `source` supplies on demand.
OrderKey ascending(const algebra::Columns& columns, algebra::Col col, OrderKey::Cause cause, const void* source);
// Sets `corrected` in every key.
Ordering as_corrected(Ordering order);
Ordering followed_by(Ordering order, const Ordering& rest);
// Whether its first key comes from an ORDER BY.
bool is_requested(const Ordering& order);

// A sort by the keys `own` within each value of `partition`, as a window, DISTINCT ON, an aggregate or ORDER BY does
// it.
struct SortSpec {
  algebra::ColSet partition = {};
  Ordering own = {};
  bool keeps_requested = false;  // a subquery's ORDER BY breaks the ties even where the server has to sort again
};
// The keys of `inherited`, the order of `rel`, that still decide the order of the rows which tie in `sort`.
Ordering tie_breakers(const algebra::RelPtr& rel, Ordering inherited, const SortSpec& sort);

// The order of the groups, if the input is already sorted by all of `keys`. `names` are their columns afterwards.
Ordering order_of_groups(const Ordering& input, const algebra::Cols& keys, const algebra::Cols& names);

}  // namespace ivm::frontend
