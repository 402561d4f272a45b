#include "plan/outer_rows.hpp"

#include <algorithm>

#include "algebra/lookup_sql.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

bool is_filter(const Expr& conjunct) {
  const Equality* equality = conjunct.equality.get();
  return equality == nullptr || equality->left.columns().empty() || equality->right.columns().empty();
}

}  // namespace

void store_outer_rows(Plan& plan) {
  for (const Step& step : plan.steps) {
    const Pick* pick = pick_of(*step.rel);
    // Without a key the backing table might have no index, where the tables have one.
    if (pick == nullptr || shows_values(*pick) || key_pairs(*step.rel).empty()) continue;
    const Rel* left = step.rel->inputs[0].get();
    while (left->as<LeftJoin>() || (left->as<Block>() && left->inputs.size() == 1)) left = left->inputs[0].get();
    if (left->as<Block>() && !left->constant() && !left->has_clock &&
        std::ranges::any_of(left->as<Block>()->conjuncts, is_filter))
      plan.steps[plan.step_of(*left)].stored = true;
  }
}

}  // namespace ivm::plan
