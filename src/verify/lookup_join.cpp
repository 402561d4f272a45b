// Finds out whether ties leave the result of a lookup join open: see steps.hpp.
#include "algebra/lookup_sql.hpp"
#include "verify/steps.hpp"

namespace ivm::verify {

algebra::ColSet open_in_lookup_join(const Evaluator& evaluator, const algebra::Rel& rel) {
  const algebra::LookupSql sql(evaluator, rel);
  if (!algebra::shows_values(sql.pick) || !rel.selves.empty()) return {};
  algebra::Limit first{.keys = {}, .order = evaluator.own_keys.of_limit(sql.pick.order), .count = "1", .ties = true};
  if (first.order.empty()) first = {};
  const algebra::Expr tied =
      "SELECT " + algebra::image_of(sql.pick.shown) + " AS image FROM (" +
      algebra::first_rows(sql.pick.shown, sql.right_item + algebra::where(sql.conditions), first) + ") first";
  const algebra::Expr any_choice = "SELECT FROM " + evaluator.from(sql.left) +
                                   " WHERE (SELECT pg_catalog.count(DISTINCT image) FROM (" + tied +
                                   ") tied) > 1 LIMIT 1";
  return evaluator.collect(any_choice, {})->size() > 0 ? algebra::set_of(sql.pick.shown) : algebra::ColSet();
}

}  // namespace ivm::verify
