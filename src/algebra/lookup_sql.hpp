// The SQL of a lookup join: a LeftJoin with a Pick.
#pragma once

#include "algebra/sql.hpp"

namespace ivm::algebra {

// Whether it matters which match a left row gets.
bool shows_values(const Pick& pick);
// The bytes of any number of columns.
Expr image_of(const Cols& cols);

// An equality between a bare column of each input of a join.
struct KeyPair {
  Col left, right;
  const Equality* equality;
};
std::vector<KeyPair> key_pairs(const Rel& join);

class LookupSql {
 public:
  // A FROM item with the left input's columns. If it has a weight, that is the last column of the result.
  struct LeftRows {
    Expr item;
    Expr weight = {};
  };

  // `matches` may be a query for the right rows that match the left row in scope. It then replaces the conditions.
  LookupSql(const SqlWriter& writer, const Rel& rel, const Expr& matches = {});

  // The join for a few left rows, each of which probes the right input. It returns the unwanted rows too.
  Expr row_by_row(const LeftRows& rows) const;
  // The join for many left rows. A semi join and an as-of join need no index for that.
  Expr in_bulk(const LeftRows& rows) const;
  // For an as-of join: gives each left row the values of the nearest row of `points`, a FROM item with one row for each
  // value of the right keys and the first sort key. The result is a FROM item with the left columns, the weight, and
  // the values as held(0), held(1) and so on. has_point() says whether there was such a row.
  Expr merged(const LeftRows& rows, const Expr& points, const Exprs& values) const;
  static Expr held(size_t position) { return "held" + std::to_string(position); }
  Expr has_point() const;

  // The shown columns of the first right row that satisfies the conditions.
  Expr first_match(const Exprs& conditions) const;
  // The given columns of the first `count` such rows, and of their ties if those matter.
  Expr first_rows(const Cols& cols, const Exprs& conditions, const Expr& count) const;
  // The join's columns, given the values of those that it shows.
  Exprs outputs(const Exprs& shown) const;
  // The sort keys from the given one on, and the tie-breaker, each after a comma.
  Expr later_sort_keys(size_t first) const;
  // The conditions that a right row of an as-of join must meet to match anything.
  Exprs can_match() const;
  // For an as-of join: whether a right row at `point` is on the matching side of a left row's bound, and the opposite.
  Expr reaches(const Expr& point) const { return compare(point, pick.strict ? "<" : "<=", columns.ref(pick.bound)); }
  Expr exceeds(const Expr& point) const { return compare(point, pick.strict ? ">=" : ">", columns.ref(pick.bound)); }
  // A comparison and a sort direction, as seen along the axis on which a match comes before its left rows.
  Expr compare(const Expr& a, std::string op, const Expr& b) const;
  const char* forwards() const { return looks_back() ? " ASC" : " DESC"; }

  const Columns& columns;
  const Rel &left, &right;
  const Pick& pick;
  const Exprs conditions;  // all of the join's
  const std::vector<KeyPair> keys;
  const Expr right_item;

 private:
  bool looks_back() const { return pick.order.at(0).direction.starts_with("DESC"); }
  bool ties_matter() const;
  Expr select(const Exprs& shown, const LeftRows& rows) const;
  Expr by_existence(const LeftRows& rows) const;
  Expr by_merging(const LeftRows& rows) const;
};

}  // namespace ivm::algebra
