// For `x > bound`, the rows are those with `x > one AND x <= other`, where the two are the old and the new bound in
// either order. That is a range of an index. With several comparisons, each gives its rows unless an earlier one has.
#include "render/crossing.hpp"

#include "optimize/keyed_thresholds.hpp"
#include "render/queries.hpp"

namespace ivm::render {
using namespace algebra;

Expr crossing_rows(const plan::Step& step, size_t threshold, const Expr& item, const Cols& cols,
                   const std::string& weight, const Exprs& filters) {
  const std::vector<optimize::Threshold::Test>& tests = step.thresholds[threshold].tests;
  const std::string move = argument_name(move_argument(step, threshold));
  const auto one = [&](size_t test) { return "one" + std::to_string(test); };
  const auto other = [&](size_t test) { return "other" + std::to_string(test); };
  std::string names;
  for (size_t i = 0; i < 2 * tests.size(); ++i)
    names += (i > 0 ? ", " : "") + (i < tests.size() ? one(i) : other(i - tests.size()));
  const std::vector<optimize::Threshold::Key>& keys = step.thresholds[threshold].keys;
  for (const optimize::Threshold::Key& key : keys) names += ", " + name_of(key.col);
  const std::string moves = move + " " + move + "(" + names + (keys.empty() ? ")" : ", unpaired)");
  const std::string alias = " crossed" + std::to_string(cols[0]);
  // With a key the server may choose how to join. It must not scan the table for each key if there is no index.
  const Expr source = keys.empty() ? item : moves + ", " + item;
  const Expr outputs = list_of(cols) + (weight.empty() ? "" : ", " + weight);

  Exprs branches, not_found_yet = filters;
  for (size_t i = 0; i < tests.size(); ++i) {
    const auto bound = [&](const std::string& name) { return Expr(move + "." + name).typed(tests[i].bound().type); };
    const Expr before = tests[i].holds_for(bound(one(i))), after = tests[i].holds_for(bound(other(i)));
    Exprs conjuncts = not_found_yet;
    for (const Expr& limit : {before, tests[i].fails_for(bound(other(i)))}) {
      conjuncts.push_back(limit);
      if (!keys.empty()) std::ranges::copy(optimize::implied_by(tests[i], limit), std::back_inserter(conjuncts));
    }
    branches.push_back("(SELECT " + outputs + " FROM " + source + where(conjuncts) + " OFFSET 0)");
    not_found_yet.push_back(before + " IS NOT DISTINCT FROM " + after);
  }
  if (!keys.empty()) {
    branches.push_back("SELECT " + outputs + " FROM " + source + where(filters) + " AND " + move + ".unpaired");
    return "(" + join(branches, " UNION ALL ") + " OFFSET 0)" + alias;
  }
  // OFFSET 0 keeps the server from finding the rows by one of the join's conditions, which would read all that pass.
  return "(SELECT crossing.* FROM " + moves + ", LATERAL (" + join(branches, " UNION ALL ") + ") crossing OFFSET 0)" +
         alias;
}

}  // namespace ivm::render
