#include "optimize/rankings.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/keys.hpp"
#include "optimize/windows.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// A row does not matter to the view if one of these columns is NULL, or above its ceiling.
using Ceilings = std::map<Col, int64_t>;

void lower_ceiling(Ceilings& ceilings, Col col, int64_t most) {
  int64_t& known = ceilings.try_emplace(col, most).first->second;
  known = std::min(known, most);
}

// The column of an input that an output column copies, if dropping rows of the input by it drops only such outputs.
Col copied_column(const Rel& rel, size_t input, size_t output) {
  if (const auto* block = rel.as<Block>()) return block->outputs[output].as_column();
  if (const auto* all = rel.as<Union>()) return all->sources[input][output];
  if (const auto* reduce = rel.as<Reduce>()) return output < reduce->keys.size() ? reduce->keys[output].col : 0;
  // In a lookup join, another right row would take the place of the dropped one.
  if (pick_of(rel) != nullptr && input == 1) return 0;
  // Dropping a right row may pad its left row instead, but then the column is NULL.
  return rel.as<LeftJoin>() || rel.as<Apply>() ? rel.cols[output] : 0;
}

Ceilings ceilings_of_input(const Rel& rel, size_t input, const Ceilings& own) {
  Ceilings result;
  for (const auto& [col, most] : own) lower_ceiling(result, copied_column(rel, input, position(rel.cols, col)), most);
  if (rel.as<Block>() || (rel.as<LeftJoin>() && input == 1)) {
    for (const Expr& conjunct : conjuncts_of(rel)) {
      if (conjunct.ceiling) lower_ceiling(result, conjunct.ceiling->col, conjunct.ceiling->most);
    }
  }
  const Cols& cols = rel.inputs[input]->cols;
  std::erase_if(result, [&](const auto& entry) { return std::ranges::find(cols, entry.first) == cols.end(); });
  return result;
}

// Those of the window functions' columns. A node with several readers must keep the rows that any of them needs.
Ceilings ceilings_of_functions(const RelPtr& root) {
  Ceilings result;
  std::map<const Rel*, Ceilings> by_node;
  const Rels nodes = bottom_up(root);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    checkpoint();
    const Rel& rel = **node;
    const Ceilings& own = by_node[&rel];
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      const Ceilings passed = ceilings_of_input(rel, i, own);
      Ceilings& known = by_node.try_emplace(rel.inputs[i].get(), passed).first->second;
      std::erase_if(known, [&](const auto& entry) { return !passed.contains(entry.first); });
      for (auto& [col, most] : known) most = std::max(most, passed.at(col));
    }
    for (const Col col : rel.as<Window>() ? function_columns(rel) : Cols()) {
      if (own.contains(col)) result[col] = own.at(col);
    }
  }
  return result;
}

// The Limit that leaves the rows up to a rank, and all those on which the window's values for them depend.
std::optional<Limit> limit_for(const Window& window, const Window::Function& ranking, int64_t most) {
  const std::optional<Order> order = common_order(window.functions);
  const bool by_rows = ranking.rule.kind == WindowRule::Kind::kRowNumber;
  if (!order || (!by_rows && ranking.order.empty())) return std::nullopt;
  int64_t beyond = 0;
  for (const Window::Function& function : window.functions) {
    if (function.rule.kind == WindowRule::Kind::kLastValue) return std::nullopt;
    for (const Distance& ahead : function.rule.ahead) {
      const bool peers = ahead.unit == Distance::Unit::kGroups && ahead.count == 0;
      if (by_rows ? ahead.unit != Distance::Unit::kRows : !peers || function.order.size() < ranking.order.size())
        return std::nullopt;
      beyond = std::max(beyond, ahead.count);
    }
  }
  // The rows beyond the rank have frames that are cut short, on which a user's aggregate may fail.
  const auto may_fail = [](const Window::Function& function) { return function.rule.calls_user_code; };
  if (most > INT64_MAX - beyond || (beyond > 0 && std::ranges::any_of(window.functions, may_fail))) return std::nullopt;
  return Limit{.keys = window.keys,
               .order = by_rows ? *order : ranking.order,
               .count = std::to_string(most + beyond),
               .ties = !by_rows,
               .dense = ranking.rule.kind == WindowRule::Kind::kDenseRank && most > 1};
}

RelPtr limited(const RelPtr& rel, const Ceilings& ceilings, const Builder& builder) {
  const auto& window = std::get<Window>(rel->op);
  const Cols outputs = function_columns(*rel);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto ceiling = ceilings.find(outputs[i]);
    if (ceiling == ceilings.end() || !window.functions[i].rule.is_ranking()) continue;
    const std::optional<Limit> limit = limit_for(window, window.functions[i], ceiling->second);
    if (!limit) continue;
    const RelPtr first_rows = make(*limit, rel->inputs[0]->cols, rel->inputs);
    if (const std::string most = std::to_string(ceiling->second); limit->count.sql() != most) {
      const Expr is_wanted = builder.ref(outputs[i]) + " OPERATOR(pg_catalog.<=) " + most + "::bigint";
      return builder.filter(with_inputs(rel, {first_rows}), {is_wanted.typed(boolean())});
    }
    if (ceiling->second > 1 || outputs.size() > 1) return with_inputs(rel, {first_rows});
    Exprs values = builder.refs(rel->cols);
    values.back() = Expr("1::bigint").typed(bigint());
    return make(Block{{}, std::move(values)}, rel->cols, {first_rows});
  }
  return rel;
}

}  // namespace

RelPtr limit_rankings(const RelPtr& root, const Builder& builder) {
  const Ceilings ceilings = builder.uses(CostRule::kRankingLimits) ? ceilings_of_functions(root) : Ceilings();
  if (ceilings.empty()) return root;
  return transform(root, [&](const RelPtr& rel) {
    return rel->as<Window>() && !rel->constant() ? limited(rel, ceilings, builder) : rel;
  });
}

}  // namespace ivm::optimize
