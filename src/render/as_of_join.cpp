// The delta rule of an as-of join. "Before" and "after" are as in a join that looks back in time.
//
// Call the place of a changed right row a point. A range goes from a point to the next point or right row of its key.
// All left rows in a range have the same old match and the same new one, and no other left row's match has changed. So
// the first stage finds the ranges, with three probes for each, and the second reads the left rows in them:
//
//     d(L as of R) = dL as of old R + (the rows of L in a range) x (its new match - its old match)
//
// No probe goes past a neighbouring point. In a batch of deletions, each would otherwise skip all the dead rows.
#include <algorithm>

#include "render/keys.hpp"
#include "render/lookup_join.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

class AsOfDelta {
 public:
  AsOfDelta(const plan::Plan& plan, const LookupSql& sql) : sql_(sql), at_(sql.columns.ref(sql.pick.order[0].col)) {
    for (size_t i = 0; i < sql.keys.size(); ++i) {
      const Expr own = sql.columns.ref(sql.keys[i].right), key = Expr(key_name(i)).typed(own.type);
      same_key_.push_back(equal(own, key));
      if (plan.hashed.contains(sql.keys[i].equality)) same_key_.push_back(same_hash(own, key));
      key_names_ += key + ", ";
      own_keys_ += own + " AS " + key + ", ";
      range_cols_.push_back(sql.keys[i].right);
    }
    range_cols_.push_back(at_.as_column());
  }

  // The keys, the point, the end or NULL, and what the join shows of the old match and of the new.
  Stage ranges() const {
    const Cols& shown = sql_.pick.shown;
    const Expr along = " OVER (PARTITION BY " + key_names_ + "side ORDER BY point" + sql_.forwards() + ")";
    // A point without a candidate of its own has the match of the point before it.
    const Expr runs = "SELECT *, pg_catalog.count(*) FILTER (WHERE rank < 2)" + along +
                      " AS run, pg_catalog.lead(point)" + along + " AS later FROM " +
                      best_candidates(sql_, candidates(), key_names_ + "side, point", 1);
    Expr carried = "SELECT " + key_names_ + "side, point, later", paired = "SELECT *", values;
    for (const Col col : shown)
      carried += ", pg_catalog.first_value(" + Expr::column(col) + ") OVER runs AS " + Expr::column(col);
    carried += ", pg_catalog.first_value(" + image_of(shown) + ") OVER runs AS image FROM (" + runs +
               ") runs WINDOW runs AS (PARTITION BY " + key_names_ + "side, run ORDER BY point" + sql_.forwards() + ")";
    for (size_t i = 0; i < shown.size(); ++i) {
      paired += ", " + Expr::column(shown[i]) + " AS " + old_value(i) + ", pg_catalog.lead(" + Expr::column(shown[i]) +
                ") OVER sides AS " + new_value(i);
      values += old_value(i) + ", " + new_value(i) + ", ";
    }
    paired += ", pg_catalog.lead(image) OVER sides AS new_image FROM (" + carried +
              ") carried WINDOW sides AS (PARTITION BY " + key_names_ + "point ORDER BY side)";
    const Expr next = up_to("later", sql_.compare(at_, "<", "later"), [&](Exprs conditions) {
      conditions.push_back(sql_.compare(at_, ">", "point"));
      return "SELECT " + at_ + " FROM " + sql_.right_item + where(with_key(conditions)) + " ORDER BY " + at_ +
             sql_.forwards() + " LIMIT 1";
    });
    Cols cols = concat(range_cols_, {at_.as_column()});
    for (const Col col : shown) cols.insert(cols.end(), {col, col});
    return {("SELECT " + key_names_ + "point, COALESCE((" + next + "), later), " + values + "1::bigint FROM (" +
             paired + ") paired WHERE image OPERATOR(pg_catalog.<>) new_image")
                .sql(),
            cols};
  }

  Expr rows_in_ranges(const Expr& left) const {
    const Expr within = up_to("stop", sql_.exceeds("stop"), [&](Exprs conditions) {
      conditions.insert(conditions.end(), sql_.conditions.begin(), sql_.conditions.end());
      return "SELECT * FROM " + left + where(conditions) + " OFFSET 0";
    });
    Exprs shown;
    for (size_t i = 0; i < sql_.pick.shown.size(); ++i) shown.push_back(choose("side = 1", new_value(i), old_value(i)));
    return select_weighted(sql_.outputs(shown), "side::bigint") + " FROM " +
           on_both_sides(range_item() + ", LATERAL (" + within + ") inside");
  }

  // A range has the old match of the rows in it. For any other row the old match is today's.
  Expr with_old_matches() const {
    const Cols& cols = sql_.pick.shown;
    const Expr stop = LookupSql::held(cols.size());
    const Expr inside = "(" + sql_.has_point() + " AND (" + stop + " IS NULL OR " + sql_.exceeds(stop) + "))";
    Exprs values, shown;
    for (size_t i = 0; i < cols.size(); ++i) {
      values.push_back(old_value(i).typed(sql_.columns.type(cols[i])));
      shown.push_back(choose(inside, LookupSql::held(i), Expr::column(cols[i])));
    }
    values.push_back(Expr("stop").typed(at_.type));
    Exprs conditions = sql_.conditions;
    conditions.push_back(inside + " IS NOT TRUE");
    return select_weighted(sql_.outputs(shown), "w0") + " FROM " +
           sql_.merged({delta_item(0, sql_.left.cols), "w0"}, range_item(), values) + " LEFT JOIN LATERAL (" +
           sql_.first_match(conditions) + ") found ON true";
  }

 private:
  static Expr old_value(size_t position) { return "old" + std::to_string(position); }
  static Expr new_value(size_t position) { return "new" + std::to_string(position); }

  // The rows of `query` within a limit that may be NULL. An index could not serve the OR of the two cases.
  static Expr up_to(const Expr& limit, const Expr& within, const std::function<Expr(Exprs)>& query) {
    return "(" + query({limit + " IS NULL"}) + ") UNION ALL (" + query({limit + " IS NOT NULL", within}) + ")";
  }

  Exprs with_key(Exprs conditions) const {
    conditions.insert(conditions.end(), same_key_.begin(), same_key_.end());
    return conditions;
  }

  Expr range_item() const {
    Expr names = list_of(range_cols_) + ", stop";
    for (size_t i = 0; i < sql_.pick.shown.size(); ++i) names += ", " + old_value(i) + ", " + new_value(i);
    return argument_name(2) + " ranges(" + names + ", w2)";
  }

  // For each point and side. Rank 0 has the rows at the point, rank 1 the last row since the point before, and rank 2
  // stands for neither.
  Expr candidates() const {
    const Cols cols = candidate_columns(sql_, 1);
    const Expr changes = " FROM " + delta_item(1, sql_.right.cols) + where(sql_.can_match());
    const Expr partition =
        sql_.keys.empty() ? Expr() : "PARTITION BY " + list_of({range_cols_.begin(), range_cols_.end() - 1});
    const Expr points = "(SELECT " + own_keys_ + at_ + " AS point, pg_catalog.sum(GREATEST(w1, 0))::bigint AS added, " +
                        "pg_catalog.lag(" + at_ + ") OVER (" + partition + " ORDER BY " + at_ + sql_.forwards() +
                        ") AS earlier" + changes + " GROUP BY " + list_of(range_cols_) + ") points";
    const Expr before = up_to("earlier", sql_.compare(at_, ">", "earlier"), [&](Exprs conditions) {
      conditions.push_back(sql_.compare(at_, "<", "point"));
      return sql_.first_match(with_key(conditions));
    });
    const Exprs nulls = nulls_for(sql_, cols);
    Exprs padded = sql_.columns.refs(sql_.pick.shown);
    padded.insert(padded.end(), nulls.begin() + std::ssize(padded), nulls.end());
    const Expr at_point = sql_.first_rows(cols, with_key({equal(at_, Expr("point").typed(at_.type))}), "added + 1");
    const Expr found = "SELECT 0 AS rank, * FROM (" + at_point + ") here UNION ALL SELECT " + after("1", padded) +
                       " FROM (" + before + ") before UNION ALL SELECT " + after("2", nulls);
    const Exprs own = sql_.columns.refs(cols);
    return "SELECT " + key_names_ + after("point, side, 1 AS votes, rank", own) + " FROM " +
           on_both_sides(points + ", LATERAL (" + found + ") found") + " UNION ALL SELECT " + list_of(range_cols_) +
           after(", -1, - w1, 0", own) + changes;
  }

  static Expr after(const Expr& head, Exprs rest) {
    rest.insert(rest.begin(), head);
    return join(rest, ", ");
  }

  const LookupSql& sql_;
  const Expr at_;              // the right rows' place
  Exprs same_key_;             // that a right row has the key of a point
  Expr key_names_, own_keys_;  // lists that end in a comma: a point's keys, and how a right row gives them
  Cols range_cols_;            // the right columns that a range begins with
};

}  // namespace

std::vector<Stage> as_of_join_delta(const plan::Plan& plan, const Rel& rel, const LookupSql& sql,
                                    const LookupSql::LeftRows& left, bool left_changed) {
  const AsOfDelta delta(plan, sql);
  const Expr rest = left_changed ? "\nUNION ALL " + delta.with_old_matches() : Expr();
  return {delta.ranges(), {(delta.rows_in_ranges(left.item) + rest).sql(), rel.cols, !left_changed}};
}

}  // namespace ivm::render
