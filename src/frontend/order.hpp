// The order in which PostgreSQL would give a relation's rows.
//
// SQL promises none below the outermost query, but PostgreSQL keeps the order of a sorted subquery or of a function's
// rows, and LIMIT, DISTINCT ON, windows and aggregates show it. The algebra has no order, so it is carried in columns.
#pragma once

#include "algebra/rel.hpp"
#include "pg/server.hpp"

namespace ivm::frontend {

struct Sorted {
  enum class Cause {
    kOrderBy,   // the user asked for it
    kOperator,  // a window or DISTINCT ON had to sort
    kPosition,  // the row's place among those of a function or VALUES, its branch of UNION ALL, or its iteration
    kIdentity,  // any order will do, but the rows that one row expands to must stay together
  };

  algebra::Col col = 0;  // 0 until something uses the key: see Lowering::numbered
  const SortGroupClause* clause = nullptr;
  Cause cause = Cause::kOrderBy;
  const void* source = nullptr;  // the part of the query that can supply `col`
  algebra::Col visible = col;    // the column by which the query itself would name the same value
  algebra::Cols expansion = {};  // in a lateral join: the right side's columns, if this orders its rows
  bool decisive = false;         // no two rows tie on the keys up to this one
  bool corrected = false;        // release 0.1 lost it on the way here
};
using Ordering = std::vector<Sorted>;

// An ascending key. With `col` 0 it stands for one that `source` supplies on demand.
Sorted ascending(const algebra::Columns& columns, algebra::Col col, Sorted::Cause cause, const void* source);
Ordering as_corrected(Ordering order);
Ordering followed_by(Ordering order, const Ordering& rest);
// Whether its first key comes from an ORDER BY.
bool is_requested(const Ordering& order);

// A sort by `own` within each value of `partition`.
struct Resort {
  algebra::ColSet partition;
  Ordering own;
  bool keeps_requested = false;  // a subquery's ORDER BY breaks the ties even where the server has to sort again
};
// The keys of `inherited` that still order the rows which tie in that sort of `rel`.
Ordering tie_breakers(const algebra::RelPtr& rel, Ordering inherited, const Resort& sort);

// The order of the groups, if the input is already sorted by all of `keys`. `names` are their columns afterwards.
Ordering order_of_groups(const Ordering& input, const algebra::Cols& keys, const algebra::Cols& names);

}  // namespace ivm::frontend
