// The definition of a frozen view. It is an ordinary query, so everything that keeps a view equal to its query, or
// carries that query to another database, keeps the frozen rows too:
//
//   SELECT day, total FROM (the user's query) ivm_live (day, total) WHERE (day < '2026-01-01') IS NOT TRUE
//   UNION ALL
//   SELECT day, total FROM totals_frozen ivm_frozen
//
// The *history* is the ordinary table that holds the rows below the bound. Nothing else records that a view is frozen,
// so this form is a stored format.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

struct Frozen {
  Query* live;  // the user's query
  Oid history;
  // The history's column for each of the view's. One that the view has gained since the last freeze has none, so the
  // list may be shorter, and the frozen rows are NULL there.
  std::vector<AttrNumber> stored;
  size_t column;  // the position of the view's column that is compared
  Const* bound;
};

// No value if the query does not have that form.
std::optional<Frozen> frozen_form(const Query* query);
std::optional<Frozen> frozen_form(Oid view);
// The query in that form, with the given column names. The current user must be able to look the history up.
Query* frozen_query(const Frozen& frozen, const std::vector<std::string>& names);

// The bound as its type prints it.
std::string bound_text(const Const& bound);
// The condition `column < bound`, by the default order of the bound's type. Print it under pg::portable_settings.
std::string below_sql(const std::string& column, const Const& bound);

// Whether the view is frozen, by a transaction that the snapshot does not see. The snapshot then lacks rows that the
// view's definition takes from the history.
bool is_frozen_after(Oid view, Snapshot snapshot);

}  // namespace ivm::catalog
