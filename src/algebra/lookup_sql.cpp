#include "algebra/lookup_sql.hpp"

#include <algorithm>

namespace ivm::algebra {

bool shows_values(const Pick& pick) {
  return std::ranges::any_of(pick.shown, [&](Col col) { return col != pick.marker; });
}

Expr image_of(const Cols& cols) {
  constexpr ptrdiff_t kMostArguments = 100;
  if (cols.empty()) return "ivm.image(true)";
  Exprs parts;
  for (ptrdiff_t first = 0; first < std::ssize(cols); first += kMostArguments) {
    const Cols part(cols.begin() + first, cols.begin() + std::min(first + kMostArguments, std::ssize(cols)));
    parts.push_back("ivm.image(" + list_of(part) + ")");
  }
  return parts.size() == 1 ? parts[0] : "ivm.image(" + join(parts, ", ") + ")";
}

std::vector<KeyPair> key_pairs(const Rel& join) {
  const ColSet left = set_of(join.inputs[0]->cols), right = set_of(join.inputs[1]->cols);
  std::vector<KeyPair> result;
  for (const Expr& conjunct : std::get<LeftJoin>(join.op).conjuncts) {
    const Equality* equality = conjunct.equality.get();
    if (equality == nullptr) continue;
    const Col a = equality->left.as_column(), b = equality->right.as_column();
    if (left.contains(a) && right.contains(b)) result.push_back({a, b, equality});
    if (left.contains(b) && right.contains(a)) result.push_back({b, a, equality});
  }
  return result;
}

LookupSql::LookupSql(const SqlWriter& writer, const Rel& rel, const Expr& matches)
    : columns(writer.columns()),
      left(*rel.inputs[0]),
      right(*rel.inputs[1]),
      pick(*pick_of(rel)),
      conditions(matches.empty() ? writer.join_conditions(rel, rel.as<LeftJoin>()->conjuncts) : Exprs()),
      keys(key_pairs(rel)),
      right_item(matches.empty() ? writer.from(right) : from_item(matches, right.cols)) {}

bool LookupSql::ties_matter() const {
  return std::ranges::any_of(pick.shown, [&](Col col) {
    const auto fixes = [&](const SortKey& key) { return key.col == col && key.indexable; };
    return col != pick.marker && !(has_one_form(*columns.type(col)) && std::ranges::any_of(pick.order, fixes));
  });
}

Expr LookupSql::first_rows(const Cols& cols, const Exprs& own, const Expr& count) const {
  const Limit first{
      .keys = {}, .order = shows_values(pick) ? pick.order : Order(), .count = count, .ties = ties_matter()};
  return algebra::first_rows(cols, right_item + where(own), first);
}

Expr LookupSql::first_match(const Exprs& own) const {
  Expr tied = first_rows(pick.shown, own, "1");
  return ties_matter() ? "SELECT * FROM (" + tied + ") tied ORDER BY " + image_of(pick.shown) + " LIMIT 1" : tied;
}

Expr LookupSql::later_sort_keys(size_t first) const {
  Expr result;
  for (size_t i = first; i < pick.order.size(); ++i)
    result += ", " + Expr::column(pick.order[i].col) + " " + pick.order[i].direction;
  return ties_matter() ? result + ", " + image_of(pick.shown) : result;
}

Exprs LookupSql::outputs(const Exprs& shown) const {
  Exprs result = columns.refs(left.cols);
  for (const Col col : right.cols) {
    const auto place = std::ranges::find(pick.shown, col);
    result.push_back(place != pick.shown.end() ? shown.at(place - pick.shown.begin()) : null_of(columns.type(col)));
  }
  return result;
}

Expr LookupSql::select(const Exprs& shown, const LeftRows& rows) const {
  Exprs all = outputs(shown);
  if (!rows.weight.empty()) all.push_back(rows.weight);
  return "SELECT " + join(all, ", ") + " FROM ";
}

Expr LookupSql::row_by_row(const LeftRows& rows) const {
  return select(columns.refs(pick.shown), rows) + rows.item + " LEFT JOIN LATERAL (" + first_match(conditions) +
         ") found ON true";
}

Expr LookupSql::in_bulk(const LeftRows& rows) const {
  if (pick.bound != 0) return by_merging(rows);
  return shows_values(pick) ? row_by_row(rows) : by_existence(rows);
}

// The server makes a join of EXISTS only if it is a condition by itself.
Expr LookupSql::by_existence(const LeftRows& rows) const {
  const Expr exists = "EXISTS (SELECT FROM " + right_item + where(conditions) + ")";
  const Expr yes = Expr("true").typed(boolean());
  switch (pick.wanted) {
    case Pick::Wanted::kMatched:
      return select({yes}, rows) + rows.item + " WHERE " + exists;
    case Pick::Wanted::kUnmatched:
      return select({null_of(boolean())}, rows) + rows.item + " WHERE NOT " + exists;
    case Pick::Wanted::kAll:
      break;
  }
  return select({when(exists, yes)}, rows) + rows.item;
}

Expr LookupSql::compare(const Expr& a, std::string op, const Expr& b) const {
  if (!looks_back()) op[0] = op[0] == '<' ? '>' : '<';
  return a + " OPERATOR(pg_catalog." + op + ") " + b;
}

// IS NOT NULL would also reject a row value that has a NULL field.
Exprs LookupSql::can_match() const {
  Exprs result{Expr::column(pick.order.at(0).col) + " IS NOT NULL"};
  for (const KeyPair& key : keys) result.push_back(Expr::column(key.right) + " IS DISTINCT FROM NULL");
  return result;
}

Expr LookupSql::by_merging(const LeftRows& rows) const {
  Cols place;
  for (const KeyPair& key : keys) place.push_back(key.right);
  place.push_back(pick.order[0].col);
  const Expr points = "(SELECT DISTINCT ON (" + list_of(place) + ") * FROM " + right_item + where(can_match()) +
                      " ORDER BY " + list_of(place) + later_sort_keys(1) + ") points";
  Exprs shown;
  for (size_t i = 0; i < pick.shown.size(); ++i)
    shown.push_back(when(has_point(), held(i).typed(columns.type(pick.shown[i]))));
  return select(shown, rows) + merged(rows, points, columns.refs(pick.shown));
}

Expr LookupSql::has_point() const {
  Exprs tests{"run > 0", Expr::column(pick.bound) + " IS NOT NULL"};
  for (const Expr& condition : conditions) {
    if (within(condition.columns(), set_of(left.cols))) tests.push_back(condition);
  }
  return conjunction(tests);
}

// Sorts both sides into one list. Each point starts a run, which has the left rows up to the next point.
Expr LookupSql::merged(const LeftRows& rows, const Expr& points, const Exprs& values) const {
  Exprs names, of_left, of_points, carried;
  const auto add = [&](const Expr& name, const Expr& left_value, const Expr& point_value) {
    names.push_back(name);
    of_left.push_back(left_value);
    of_points.push_back(point_value);
  };
  Expr partition;
  for (size_t i = 0; i < keys.size(); ++i) {
    add("key" + std::to_string(i), Expr::column(keys[i].left), Expr::column(keys[i].right));
    partition += (i == 0 ? "PARTITION BY " : ", ") + names.back();
  }
  add("place", Expr::column(pick.bound), Expr::column(pick.order[0].col));
  add("is_point", "false", "true");
  for (const Col col : left.cols) add(Expr::column(col), Expr::column(col), null_of(columns.type(col)));
  if (!rows.weight.empty()) add(rows.weight, rows.weight, "NULL::bigint");
  for (size_t i = 0; i < values.size(); ++i) {
    add("own" + std::to_string(i), null_of(values[i].type), values[i]);
    carried.push_back("pg_catalog.first_value(" + names.back() + ") OVER runs AS " + held(i));
  }
  carried.emplace_back("*");
  const Expr both = "(SELECT " + join(of_left, ", ") + " FROM " + rows.item + " UNION ALL SELECT " +
                    join(of_points, ", ") + " FROM " + points + ") mixed(" + join(names, ", ") + ")";
  const Expr numbered = "SELECT *, pg_catalog.count(*) FILTER (WHERE is_point) OVER (" + partition + " ORDER BY place" +
                        forwards() + ", is_point" + (pick.strict ? "" : " DESC") +
                        " ROWS UNBOUNDED PRECEDING) AS run FROM " + both;
  return "(SELECT * FROM (SELECT " + join(carried, ", ") + " FROM (" + numbered + ") numbered WINDOW runs AS (" +
         partition + (keys.empty() ? "PARTITION BY " : ", ") +
         "run ORDER BY is_point DESC ROWS UNBOUNDED PRECEDING)) carried WHERE NOT is_point) merged";
}

}  // namespace ivm::algebra
