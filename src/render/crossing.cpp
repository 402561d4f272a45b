// For `x > bound`, the rows are those with `x > one AND x <= other`, where the two are the old and the new bound in
// either order. That is a range of an index. With several comparisons, each gives its rows unless an earlier one has.
#include "render/crossing.hpp"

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
  const Expr outputs = list_of(cols) + (weight.empty() ? "" : ", " + weight);

  Exprs branches, not_found_yet = filters;
  for (size_t i = 0; i < tests.size(); ++i) {
    const Expr before = tests[i].holds_for(move + "." + one(i)), after = tests[i].holds_for(move + "." + other(i));
    Exprs conjuncts = not_found_yet;
    conjuncts.insert(conjuncts.end(), {before, tests[i].fails_for(move + "." + other(i))});
    branches.push_back("(SELECT " + outputs + " FROM " + item + where(conjuncts) + " OFFSET 0)");
    not_found_yet.push_back(before + " IS NOT DISTINCT FROM " + after);
  }
  // OFFSET 0 keeps the server from finding the rows by one of the join's conditions, which would read all that pass.
  return "(SELECT crossing.* FROM " + move + " " + move + "(" + names + "), LATERAL (" + join(branches, " UNION ALL ") +
         ") crossing OFFSET 0) crossed" + std::to_string(cols[0]);
}

}  // namespace ivm::render
