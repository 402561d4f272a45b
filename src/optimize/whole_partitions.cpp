#include "optimize/whole_partitions.hpp"

#include <algorithm>

#include "algebra/sql.hpp"
#include "optimize/windows.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// If a Window takes both ends of a partition, the columns whose values it takes. They break ties, in opposite
// directions, so that both ends are not the same one of several tied rows.
ColSet tie_breakers(const Window& window) {
  std::set<WindowRule::Kind> ends;
  ColSet values;
  for (const Window::Function& function : window.functions) {
    const WindowRule& rule = function.rule;
    if ((rule.kind != WindowRule::Kind::kFirstValue && rule.kind != WindowRule::Kind::kLastValue) || function.grouped ||
        rule.arguments[0].col == 0)
      continue;
    ends.insert(rule.kind);
    values.insert(rule.arguments[0].col);
  }
  return ends.size() > 1 ? values : ColSet();
}

// The order whose first row has the function's value.
Order order_for_value(const Window& window, const Window::Function& function) {
  Order order = common_order({function}).value();
  for (const Col col : order.empty() ? ColSet() : tie_breakers(window)) {
    if (std::ranges::count(order, col, &SortKey::col) == 0) order.push_back({col, "ASC NULLS LAST"});
  }
  if (function.rule.kind == WindowRule::Kind::kLastValue) std::ranges::for_each(order, reverse);
  return order;
}

// NULL keys must match too. The hashes give the join a key to lock and to look up. They count as not immutable, so
// that ivm stores them, and does not ask for an index on its own function.
void add_same_key(const Expr& a, const Expr& b, Exprs& conjuncts) {
  const auto hash_of = [](const Expr& key) {
    Expr hash = ("COALESCE(ivm.key_hash(" + key + "), 0)").typed(bigint());
    hash.stable = true;
    return hash;
  };
  conjuncts.push_back(equal(hash_of(a), hash_of(b)));
  conjuncts.push_back(
      ("COALESCE(" + equal(a, b) + ", " + a + " IS NOT DISTINCT FROM NULL AND " + b + " IS NOT DISTINCT FROM NULL)")
          .typed(boolean()));
}

// Null unless the rows of a Window reach this node only through projections and filters, and each partition's are
// alike. `uneven` gets the columns whose values in a partition are only equal, as 1.0 and 1.00 are.
RelPtr collapsed(const RelPtr& rel, Builder& builder, ColSet& uneven) {
  if (const auto* block = rel->as<Block>(); block != nullptr && rel->inputs.size() == 1) {
    const RelPtr input = collapsed(rel->inputs[0], builder, uneven);
    if (!input || overlaps(columns_of(block->conjuncts), uneven)) return nullptr;
    for (size_t i = 0; i < rel->cols.size(); ++i) {
      const Expr& output = block->outputs[i];
      if (!overlaps(output.columns(), uneven)) continue;
      if (output.as_column() == 0) return nullptr;
      uneven.insert(rel->cols[i]);
    }
    return with_inputs(rel, {input});
  }
  const auto* window = rel->as<Window>();
  if (window == nullptr || rel->constant() || window->functions.empty()) return nullptr;
  if (!within(set_of(rel->cols), set_of(concat(columns_of(window->keys), function_columns(*rel))))) return nullptr;
  PartitionValues values(*rel, builder);
  for (size_t i = 0; i < window->functions.size(); ++i) {
    if (!values.can_take(i)) return nullptr;
    values.take(i);
  }
  for (const Key& key : window->keys) {
    if (!has_one_form(*builder.type(key.col))) uneven.insert(key.col);
  }
  return make(Block{{}, builder.refs(rel->cols)}, rel->cols, {values.alone()});
}

// Whether the block reads the `values` of a partition, and only in ways that leave most rows alone when those change:
// in conditions on them alone, and in comparisons with other columns.
bool only_tests(const Block& block, const ColSet& values) {
  const auto separates = [&](const Comparison& own) {
    const ColSet left = own.left.columns(), right = own.right.columns();
    return (within(left, values) && !overlaps(right, values)) || (within(right, values) && !overlaps(left, values));
  };
  const auto is_test = [&](const Expr& expr) {
    if (expr.type && expr.type->oid == boolean()->oid && within(expr.columns(), values)) return true;
    const Expr rest = expr.replace_comparisons(
        [&](const Comparison& own) { return separates(own) ? std::optional<Expr>("true") : std::nullopt; });
    return !overlaps(rest.columns(), values);
  };
  // The rows that equal a value may show it.
  const bool is_key = std::ranges::any_of(block.conjuncts, [&](const Expr& own) {
    return own.equality && separates(*own.equality) && overlaps(own.columns(), values);
  });
  return (overlaps(columns_of(block.conjuncts), values) || overlaps(columns_of(block.outputs), values)) &&
         std::ranges::all_of(block.conjuncts, is_test) && (is_key || std::ranges::all_of(block.outputs, is_test));
}

RelPtr grouped_for(const Block& reader, const RelPtr& rel, Builder& builder) {
  const auto* window = rel->as<Window>();
  // Beneath the join, a condition would be evaluated for rows that another one is there to keep from it.
  if (window == nullptr || rel->constant() || std::ranges::any_of(reader.conjuncts, &Expr::fragile)) return rel;
  const Cols names = function_columns(*rel);
  PartitionValues partitions(*rel, builder);
  ColSet values;
  std::vector<size_t> others;
  for (size_t i = 0; i < names.size(); ++i) {
    if (window->functions[i].grouped && partitions.can_take(i)) {
      partitions.take(i);
      values.insert(names[i]);
    } else if (window->functions[i].rule.is_unbounded()) {
      return rel;
    } else {
      others.push_back(i);
    }
  }
  if (!only_tests(reader, values)) return rel;
  const RelPtr rows = partitions.joined_to(with_functions(*rel, others, partitions.input()));
  return make(Block{{}, builder.refs(rel->cols)}, rel->cols, {rows});
}

}  // namespace

PartitionValues::PartitionValues(const Rel& window, Builder& builder)
    : rel_(window), window_(std::get<Window>(window.op)), builder_(builder) {}

bool PartitionValues::can_take(size_t function) const {
  const Window::Function& own = window_.functions[function];
  const auto is_joinable = [&](const Key& key) { return !key.dependent && builder_.type(key.col)->hashable; };
  if (!rel_.selves.empty() || !std::ranges::all_of(window_.keys, is_joinable)) return false;
  if (own.grouped) return true;
  const bool is_end = own.rule.kind == WindowRule::Kind::kFirstValue || own.rule.kind == WindowRule::Kind::kLastValue;
  const Order order = is_end ? order_for_value(window_, own) : Order();
  const auto can_sort = [&](const SortKey& key) { return key.indexable && builder_.type(key.col)->sortable; };
  return !order.empty() && own.rule.arguments[0].col != 0 && std::ranges::all_of(order, can_sort);
}

RelPtr PartitionValues::input() const {
  const RelPtr& shared = rel_.inputs[0];
  return taken_.empty() ? shared : make(Union{{shared->cols}}, shared->cols, {shared});
}

std::vector<PartitionValues::Branch> PartitionValues::branches() {
  std::map<std::string, std::vector<size_t>> by_order;  // the aggregates have none
  for (const size_t i : taken_) {
    const Window::Function& function = window_.functions[i];
    by_order[function.grouped ? "" : order_by(order_for_value(window_, function)).sql()].push_back(i);
  }
  std::vector<Branch> result;
  for (const auto& [text, functions] : by_order) {
    const RelPtr rows = builder_.alias(rel_.inputs[0]);
    const auto renamed = [&](Col col) { return rows->cols[position(rel_.inputs[0]->cols, col)]; };
    Keys keys = window_.keys;
    for (Key& key : keys) key.col = renamed(key.col);
    if (text.empty()) {
      Reduce groups{.keys = keys, .aggregates = {}};
      for (const size_t i : functions) {
        Aggregate& own = groups.aggregates.emplace_back(window_.functions[i].grouped.value());
        for (Col& arg : own.args) {
          own.call = own.call.substitute({{arg, builder_.ref(renamed(arg))}});
          arg = renamed(arg);
        }
      }
      result.push_back({builder_.reduce(rows, std::move(groups)), functions});
      continue;
    }
    Order order = order_for_value(window_, window_.functions[functions[0]]);
    for (SortKey& key : order) key.col = renamed(key.col);
    Exprs outputs = builder_.refs(columns_of(keys));
    for (const size_t i : functions)
      outputs.push_back(builder_.ref(renamed(window_.functions[i].rule.arguments[0].col)));
    const RelPtr first = make(Limit{.keys = keys, .order = order, .count = "1"}, rows->cols, {rows});
    result.push_back({builder_.project(first, outputs), functions});
  }
  return result;
}

// `block` and `cols` begin with what the result takes from `first`, which has the given key columns.
RelPtr PartitionValues::joined(const RelPtr& first, const Cols& keys, Block block, Cols cols,
                               const std::vector<Branch>& others) const {
  const Cols names = function_columns(rel_);
  Rels inputs{first};
  for (const Branch& branch : others) {
    if (branch.rows != first) inputs.push_back(branch.rows);
    for (size_t i = 0; branch.rows != first && i < keys.size(); ++i)
      add_same_key(builder_.ref(keys[i]), builder_.ref(branch.rows->cols[i]), block.conjuncts);
    for (size_t i = 0; i < branch.functions.size(); ++i) {
      cols.push_back(names[branch.functions[i]]);
      block.outputs.push_back(builder_.ref(branch.rows->cols[keys.size() + i]).typed(builder_.type(cols.back())));
    }
  }
  return make(std::move(block), std::move(cols), std::move(inputs));
}

RelPtr PartitionValues::joined_to(const RelPtr& rows) {
  return joined(rows, columns_of(window_.keys), {{}, builder_.refs(rows->cols)}, rows->cols, branches());
}

RelPtr PartitionValues::alone() {
  const std::vector<Branch> all = branches();
  const RelPtr& first = all.at(0).rows;
  const Cols keys(first->cols.begin(), first->cols.begin() + std::ssize(window_.keys));
  return joined(first, keys, {{}, builder_.refs(keys)}, columns_of(window_.keys), all);
}

RelPtr collapse_distinct_windows(const RelPtr& root, Builder& builder) {
  if (!builder.uses(CostRule::kRankingLimits)) return root;
  return transform(root, [&](const RelPtr& rel) {
    const auto* reduce = rel->as<Reduce>();
    ColSet uneven;
    const RelPtr input = reduce && reduce->aggregates.empty() ? collapsed(rel->inputs[0], builder, uneven) : nullptr;
    return input ? with_inputs(rel, {input}) : rel;
  });
}

RelPtr group_tested_windows(const RelPtr& root, Builder& builder) {
  if (!builder.uses(CostRule::kPartitionGroups)) return root;
  return transform(root, [&](const RelPtr& rel) {
    if (!rel->as<Block>()) return rel;
    Rels inputs = rel->inputs;
    for (RelPtr& input : inputs) input = grouped_for(*rel->as<Block>(), input, builder);
    return with_inputs(rel, std::move(inputs));
  });
}

}  // namespace ivm::optimize
