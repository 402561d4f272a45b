// Derives conditions that an index can serve from comparisons that it cannot.
//
// `a.at <= d.at + 5` finds the rows of `a` for a row of `d`. For the reverse it must be solved: `d.at >= a.at - 5`. A
// derived condition is only ever added to the original, so it may let more rows pass. But it must raise no error, and
// reject no row that the original accepts, whatever rounding, infinities, NaN, months and time zones do.
#pragma once

#include <optional>

#include "algebra/form.hpp"

namespace ivm::optimize {

// `lesser <= greater`, which a comparison implies.
struct Inequality {
  algebra::Expr lesser, greater;
};
// No value for `=` and `<>`.
std::optional<Inequality> inequality_of(const algebra::Comparison& comparison);

// A limit on one side of `subject`, and the condition that says so.
struct Bound {
  algebra::Expr subject;
  bool is_lower = false;
  algebra::Expr condition;
  // NaN is greater than any number, and so is a number minus NaN. So the comparison may hold for a subject that is NaN,
  // although `condition` does not. Another comparison may rule that out.
  bool misses_nan = false, rules_out_nan = false;
};
// The conditions of bounds on one subject.
algebra::Exprs conditions_of(const std::vector<Bound>& bounds);

// Solves for the one term that reads the `unknown` columns. abs() gives two bounds, and what cannot be solved none.
std::vector<Bound> solve(const Inequality& inequality, const algebra::ColSet& unknown);

// The two bounds of a value that is in a range.
std::vector<Bound> bounds_within(const algebra::Expr& value, const algebra::Expr& range);

// A B-tree on (low, high) answers `low <= x AND x <= high` by reading about half of its entries. A GiST index on the
// range from low to high reads only the matches.
struct Span {
  algebra::Expr range, condition;
  std::shared_ptr<const algebra::IndexSupport> support;
};
// For `low.lesser <= low.greater AND high.lesser <= high.greater`, where the interval is from `low.lesser` to
// `high.greater`. Returns nothing if no range type fits.
std::optional<Span> span_of(const Inequality& low, const Inequality& high);

}  // namespace ivm::optimize
