#include "plan/unique_joins.hpp"

#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

std::vector<KeyedJoin> keyed_joins(const Rel& block, optimize::UniqueKeys& keys) {
  std::vector<KeyedJoin> result;
  for (size_t unique = 0; unique < block.inputs.size() && block.inputs.size() > 1; ++unique) {
    const Rel* source = block.inputs[unique].get();
    optimize::Unique key = keys.of(*source, optimize::PrimaryKeys::kIgnored);
    uint32_t table = 0;
    while (source->inputs.size() == 1 && (source->as<Block>() || source->as<Union>())) source = source->inputs[0].get();
    if (const auto* scan = source->as<Scan>()) {
      key = keys.of(*block.inputs[unique], optimize::PrimaryKeys::kTrusted);
      table = scan->table->oid;
    }
    if (!key) continue;
    std::map<size_t, std::pair<ColSet, Exprs>> by_other;
    for (const Expr& conjunct : optimize::conjuncts_of(block)) {
      const auto consider = [&](const Expr& own, const Expr& theirs) {
        const std::optional<size_t> other = optimize::input_of(block, theirs);
        if (!key->contains(own.as_column()) || theirs.as_column() == 0 || !other || other == unique) return;
        by_other[*other].first.insert(own.as_column());
        by_other[*other].second.push_back(conjunct);
      };
      if (!conjunct.equality || !conjunct.hazards.empty()) continue;
      if (conjunct.equality->groups_left) consider(conjunct.equality->left, conjunct.equality->right);
      if (conjunct.equality->groups_right) consider(conjunct.equality->right, conjunct.equality->left);
    }
    for (const auto& [other, found] : by_other) {
      if (found.first == *key) result.push_back({unique, other, found.second, table});
    }
  }
  return result;
}

}  // namespace

void note_unique_joins(Plan& plan) {
  optimize::UniqueKeys keys;
  for (Step& step : plan.steps) {
    step.single_match = step.rel->as<LeftJoin>() && keys.matches_once(*step.rel);
    if (step.rel->as<Block>()) step.keyed_joins = keyed_joins(*step.rel, keys);
  }
}

}  // namespace ivm::plan
