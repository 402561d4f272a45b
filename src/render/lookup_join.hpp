// What the delta rules of the lookup joins share.
#pragma once

#include "algebra/lookup_sql.hpp"
#include "render/queries.hpp"

namespace ivm::render {

// Each of the rows twice, with `side` -1 for the time before the change, and 1 for the time after it.
algebra::Expr on_both_sides(const algebra::Expr& rows);

// A candidate is a right row that may be the match of a group. It has these columns: those that the join shows, and
// the sort keys from the given one on. It also has a `rank`, which comes before the sort keys, and `votes`. Those add
// up to the number of its copies on the group's side, or to less if it is too far back to win.
algebra::Cols candidate_columns(const algebra::LookupSql& sql, size_t first_key);
algebra::Exprs nulls_for(const algebra::LookupSql& sql, const algebra::Cols& cols);
// A FROM item with the winner of each group. `group` is a list of columns.
algebra::Expr best_candidates(const algebra::LookupSql& sql, const algebra::Expr& candidates,
                              const algebra::Expr& group, size_t first_key);

// The delta of an as-of join whose right input has changed. `left` is the left input's current rows.
std::vector<Stage> as_of_join_delta(const plan::Plan& plan, const algebra::Rel& rel, const algebra::LookupSql& sql,
                                    const algebra::LookupSql::LeftRows& left, bool left_changed);

}  // namespace ivm::render
