// The delta rules of a lookup join, which keeps one match of each left row (algebra::Pick). None needs any state.
//
//     d(L lookup R) = dL lookup R + what dR does to the matches of the old rows of L
//
// The first stage joins dR to those old rows, as L - dL. For each left row among the pairs, a semi join then counts a
// few of its matches, and a first-match join reads the first ones. An as-of join does better: see as_of_join.cpp.
#include "render/lookup_join.hpp"

#include <algorithm>

namespace ivm::render {
using namespace algebra;

namespace {

Expr followed_by_comma(const Cols& cols) { return cols.empty() ? Expr() : list_of(cols) + ", "; }

// Whether a left row can match only one row of a netted delta.
bool has_exact_keys(const LookupSql& sql) {
  ColSet fixed{sql.pick.marker};
  for (const KeyPair& key : sql.keys) {
    const bool groups =
        key.equality->left.as_column() == key.right ? key.equality->groups_left : key.equality->groups_right;
    if (groups && has_one_form(*sql.columns.type(key.right))) fixed.insert(key.right);
  }
  return within(set_of(sql.right.cols), fixed);
}

// The pairs of the first stage, with `place` 1 in one pair of each distinct left row. That pair also has the number of
// the row's `copies`, and as `total` the sum of `value` over the changed right rows that it matches.
Expr summed_pairs(const LookupSql& sql, const Expr& pairs, const Expr& value) {
  return "(SELECT *, " + image_of(sql.left.cols) +
         " AS id, pg_catalog.row_number() OVER alike AS place, (pg_catalog.sum(w2) OVER alike)::bigint AS copies, "
         "(pg_catalog.sum(w2 * " +
         value +
         ") OVER (alike ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) / pg_catalog.sum(w2) OVER "
         "alike)::bigint "
         "AS total FROM " +
         pairs + " WINDOW alike AS (PARTITION BY " + image_of(sql.left.cols) + " ORDER BY " + image_of(sql.right.cols) +
         ")) summed";
}

// The left rows of the pairs, each with the net change in its number of matches, and its weight as w2.
Expr gains_of(const LookupSql& sql, const Expr& pairs) {
  const Expr gained = Expr::column(sql.pick.gained);
  return "(SELECT " + followed_by_comma(sql.left.cols) + "total AS " + gained + ", copies AS w2 FROM " +
         summed_pairs(sql, pairs, gained) + " WHERE place = 1 AND total <> 0) gains";
}

// A row had no match before if it now has just as many as it gained, and has none now if it lost some and none is left.
Expr semi_join_change(const LookupSql& sql, const Expr& gains) {
  const Expr gained = Expr::column(sql.pick.gained), least = "GREATEST(" + gained + ", 0)";
  const Expr flipped = gains + " WHERE (SELECT pg_catalog.count(*) FROM (SELECT FROM " + sql.right_item +
                       where(sql.conditions) + " LIMIT " + least + " + 1) matches) = " + least;
  const Expr weight = "CASE WHEN " + gained + " > 0 THEN w2 ELSE - w2 END";
  const Expr yes = Expr("true").typed(boolean());
  switch (sql.pick.wanted) {
    case Pick::Wanted::kMatched:
      return select_weighted(sql.outputs({yes}), weight) + " FROM " + flipped;
    case Pick::Wanted::kUnmatched:
      return select_weighted(sql.outputs({null_of(boolean())}), "- " + weight) + " FROM " + flipped;
    case Pick::Wanted::kAll:
      break;
  }
  return select_weighted(sql.outputs({when("side = 1", yes)}), "side * " + weight) + " FROM " + on_both_sides(flipped);
}

// The old match is among the removed rows, or among the first rows of today, of which all but one may be new.
Expr first_match_change(const LookupSql& sql, const Expr& pairs) {
  const Cols cols = candidate_columns(sql, 0);
  const Expr gained = Expr::column(sql.pick.gained);
  Exprs conditions = sql.conditions, names{"side", "votes", "rank"}, renamed;
  conditions.emplace_back("place = 1");
  for (size_t i = 0; i < cols.size(); ++i) {
    names.push_back(LookupSql::held(i));
    renamed.push_back(names.back() + " AS " + Expr::column(cols[i]));
  }
  const Expr found = "(SELECT 0, * FROM (" + sql.first_rows(cols, conditions, "total + 1") +
                     ") today UNION ALL SELECT 2, " + join(nulls_for(sql, cols), ", ") + " WHERE place = 1) found";
  // Today's rows vote once for each copy of the left row, as the pairs do.
  const Expr offered = "(SELECT pg_catalog.generate_series(-1, 1, 2), copies, * FROM " + found +
                       " UNION ALL SELECT -1, - w2 * " + gained + ", 0, " + list_of(cols) + ") offered(" +
                       join(names, ", ") + ")";
  const Expr candidates = "SELECT " + followed_by_comma(sql.left.cols) +
                          "id, pg_catalog.min(copies) OVER (PARTITION BY id) AS times, side, votes, rank, " +
                          join(renamed, ", ") + " FROM " + summed_pairs(sql, pairs, "GREATEST(" + gained + ", 0)") +
                          ", LATERAL " + offered;
  return select_weighted(sql.outputs(sql.columns.refs(sql.pick.shown)), "side * times") + " FROM " +
         best_candidates(sql, candidates, "id, side", 0);
}

}  // namespace

Expr on_both_sides(const Expr& rows) {
  return "(SELECT *, pg_catalog.generate_series(-1, 1, 2) AS side FROM " + rows + ") sided";
}

Cols candidate_columns(const LookupSql& sql, size_t first_key) {
  Cols cols = sql.pick.shown;
  for (size_t i = first_key; i < sql.pick.order.size(); ++i) {
    if (std::ranges::count(cols, sql.pick.order[i].col) == 0) cols.push_back(sql.pick.order[i].col);
  }
  return cols;
}

Exprs nulls_for(const LookupSql& sql, const Cols& cols) {
  Exprs nulls;
  for (const Col col : cols) nulls.push_back(null_of(sql.columns.type(col)));
  return nulls;
}

Expr best_candidates(const LookupSql& sql, const Expr& candidates, const Expr& group, size_t first_key) {
  return "(SELECT DISTINCT ON (" + group + ") * FROM (SELECT *, pg_catalog.sum(votes) OVER (PARTITION BY " + group +
         ", rank, " + image_of(candidate_columns(sql, first_key)) + ") AS net FROM (" + candidates +
         ") candidates) netted WHERE net > 0 ORDER BY " + group + ", rank" + sql.later_sort_keys(first_key) + ") best";
}

std::vector<Stage> Queries::lookup_join_delta(const plan::Step& step, InputSet changed, DeltaOptions options) const {
  const Rel& rel = *step.rel;
  const bool by_branches = step.search && !options.batch && alternatives(step, {.tables = 2}).size() > 1;
  const LookupSql sql(*this, rel, by_branches ? matches(step, rel.inputs[1]->cols, options.batch) : Expr());
  const bool left_changed = (changed & 1U) != 0, right_changed = (changed & 2U) != 0;
  const LookupSql::LeftRows delta{delta_item(0, sql.left.cols), "w0"};
  const bool is_semi_join = sql.pick.bound == 0 && !shows_values(sql.pick);
  // Every term must leave out the same rows, or a pair of them would not cancel.
  const auto left_change = [&] {
    if (is_semi_join && options.batch) return sql.in_bulk(delta);
    if (sql.pick.wanted == Pick::Wanted::kAll) return sql.row_by_row(delta);
    return sql.row_by_row(delta) + " WHERE " + Expr::column(sql.pick.marker) +
           (sql.pick.wanted == Pick::Wanted::kMatched ? "" : " IS NULL");
  };
  if (!right_changed) return {{left_change().sql(), rel.cols}};
  if (sql.pick.bound != 0) return as_of_join_delta(plan_, rel, sql, {from(sql.left)}, left_changed);

  // A pair has the weight of its left row, and that of its right row in a column.
  const bool one_pair_each = is_semi_join && has_exact_keys(sql);
  const Cols paired = one_pair_each ? sql.left.cols : rel.cols, cols = concat(paired, {sql.pick.gained});
  const auto pairs_with = [&](const Expr& rows, const Expr& weight, InputSet tables) {
    const Expr start = "SELECT " + followed_by_comma(paired) + "w1, " + weight + " FROM " +
                       delta_item(1, sql.right.cols) + ", " + rows + " WHERE ";
    return for_each_branch(step, start, {.tables = tables, .deltas = 2, .batch = options.batch});
  };
  Expr first = pairs_with(from(sql.left), "1::bigint", 1);
  const Expr pairs = delta_item(2, cols);
  Expr second = is_semi_join ? semi_join_change(sql, one_pair_each ? pairs : gains_of(sql, pairs))
                             : first_match_change(sql, pairs);
  if (left_changed) {
    first += "\nUNION ALL " + pairs_with(delta.item, "- w0", 0);
    second += "\nUNION ALL " + left_change();
  }
  return {{first.sql(), cols}, {second.sql(), rel.cols, !left_changed}};
}

}  // namespace ivm::render
