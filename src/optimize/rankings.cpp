#include "optimize/rankings.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/keys.hpp"
#include "optimize/whole_partitions.hpp"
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

Expr at_most(const Expr& rank, int64_t most) {
  Expr result = (rank + " OPERATOR(pg_catalog.<=) " + std::to_string(most) + "::bigint").typed(boolean());
  result.ceiling = {rank.as_column(), most};
  return result;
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
    if (function.rule.kind == WindowRule::Kind::kLastValue || function.rule.kind == WindowRule::Kind::kRowCount)
      return std::nullopt;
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

// The functions that have another order than the ranking are computed beneath the Limit, and the aggregates of a whole
// partition beside it. Returns null if one of the others needs more rows.
RelPtr limited_by(const Rel& rel, size_t ranking, int64_t most, Builder& builder) {
  const auto& window = std::get<Window>(rel.op);
  const Window::Function& rank = window.functions[ranking];
  PartitionValues partitions(rel, builder);
  std::vector<size_t> beneath, above;
  Window rest{.keys = window.keys, .functions = {}};
  for (size_t i = 0; i < window.functions.size(); ++i) {
    if (window.functions[i].grouped && partitions.can_take(i)) {
      partitions.take(i);
    } else if (!common_order({rank, window.functions[i]})) {
      beneath.push_back(i);
    } else {
      above.push_back(i);
      rest.functions.push_back(window.functions[i]);
    }
  }
  const std::optional<Limit> limit = limit_for(rest, rank, most);
  if (!limit) return nullptr;
  const RelPtr input = with_functions(rel, beneath, partitions.input());
  RelPtr rows = make(*limit, input->cols, {input});
  const Col place = function_columns(rel)[ranking];
  if (most > 1 || above.size() > 1) {
    rows = with_functions(rel, above, rows);
  } else {
    Exprs values = builder.refs(rows->cols);
    values.push_back(Expr("1::bigint").typed(bigint()));
    rows = make(Block{{}, std::move(values)}, concat(rows->cols, {place}), {rows});
  }
  if (literal_count(limit->count) != most) rows = builder.filter(rows, {at_most(builder.ref(place), most)});
  return make(Block{{}, builder.refs(rel.cols)}, rel.cols, {partitions.joined_to(rows)});
}

RelPtr limited(const RelPtr& rel, const Ceilings& ceilings, Builder& builder) {
  const Cols outputs = function_columns(*rel);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto ceiling = ceilings.find(outputs[i]);
    if (ceiling == ceilings.end() || !rel->as<Window>()->functions[i].rule.is_ranking()) continue;
    if (RelPtr result = limited_by(*rel, i, ceiling->second, builder)) return result;
  }
  return rel;
}

// Whether the rank of each of the first N rows in this order is at most N.
bool bounds_rank(const Limit& limit, const Window& window, const Window::Function& function, Col rank) {
  const Order& order = limit.order;
  if (!function.rule.is_ranking() || order.empty()) return false;
  if (order[0].col == rank) return order[0].indexable && order[0].direction.starts_with("ASC");
  const auto same = [](const SortKey& a, const SortKey& b) { return a.col == b.col && a.direction == b.direction; };
  const auto [limits, own] = std::ranges::mismatch(order, function.order, same);
  // Row numbers tell apart the rows that tie in their window, which the Limit must then be free to choose from.
  return window.keys.empty() &&
         (function.rule.kind == WindowRule::Kind::kRowNumber ? limits == order.end() && !limit.ties
                                                             : own == function.order.end());
}

// If `rel` is a Window under projections, the same with a filter on a rank that the Limit above implies. Otherwise
// null.
RelPtr filtered_for(Limit limit, int64_t count, const RelPtr& rel, const Builder& builder) {
  if (const auto* block = rel->as<Block>(); block && block->conjuncts.empty() && rel->inputs.size() == 1) {
    for (SortKey& key : limit.order)
      key.col = key.col != 0 ? block->outputs[position(rel->cols, key.col)].as_column() : 0;
    const RelPtr input = filtered_for(std::move(limit), count, rel->inputs[0], builder);
    return input ? with_inputs(rel, {input}) : nullptr;
  }
  const auto* window = rel->as<Window>();
  if (window == nullptr) return nullptr;
  const Cols outputs = function_columns(*rel);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (bounds_rank(limit, *window, window->functions[i], outputs[i]))
      return builder.filter(rel, {at_most(builder.ref(outputs[i]), count)});
  }
  return nullptr;
}

RelPtr with_implied_filter(const RelPtr& rel, const Builder& builder) {
  const auto* limit = rel->as<Limit>();
  if (limit == nullptr || !limit->keys.empty() || limit->dense || rel->constant()) return rel;
  const std::optional<int64_t> count = literal_count(limit->count),
                               offset = limit->offset.empty() ? 0 : literal_count(limit->offset);
  if (!count || !offset || *count > INT64_MAX - *offset) return rel;
  const RelPtr input = filtered_for(*limit, *count + *offset, rel->inputs[0], builder);
  return input ? with_inputs(rel, {input}) : rel;
}

}  // namespace

RelPtr limit_rankings(const RelPtr& root, Builder& builder) {
  if (!builder.uses(CostRule::kRankingLimits)) return root;
  const RelPtr filtered = transform(root, [&](const RelPtr& rel) { return with_implied_filter(rel, builder); });
  const Ceilings ceilings = ceilings_of_functions(filtered);
  const RelPtr result = transform(filtered, [&](const RelPtr& rel) {
    return rel->as<Window>() && !rel->constant() ? limited(rel, ceilings, builder) : rel;
  });
  // The implied filters are of use only to find the limits.
  return result == filtered ? root : result;
}

RelPtr merge_limits(const RelPtr& root, const Builder& builder) {
  constexpr int64_t kMostMerged = 1000;
  const auto is_comparable = [&](const SortKey& key) { return key.indexable && !builder.type(key.col)->anonymous; };
  if (!builder.uses(CostRule::kMergedLimits)) return root;
  return transform(root, [&](const RelPtr& rel) {
    if (!rel->as<Limit>() || rel->constant() || !rel->selves.empty()) return rel;
    Limit limit = std::get<Limit>(rel->op);
    const int64_t count = literal_count(limit.count).value_or(0);
    if (count < 1 || count > kMostMerged || !limit.offset.empty() || limit.dense || limit.order.empty() ||
        !std::ranges::all_of(limit.order, is_comparable))
      return rel;
    limit.merges = true;
    Cols cols = rel->cols;
    for (const SortKey& key : limit.order) {
      if (std::ranges::count(cols, key.col) == 0) cols.push_back(key.col);
    }
    const RelPtr merging = make(std::move(limit), cols, rel->inputs);
    return cols == rel->cols ? merging : make(Block{{}, builder.refs(rel->cols)}, rel->cols, {merging});
  });
}

}  // namespace ivm::optimize
