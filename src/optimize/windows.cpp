#include "optimize/windows.hpp"

#include <algorithm>

namespace ivm::optimize {
using namespace algebra;

namespace {

using Functions = std::vector<Window::Function>;

// The functions of one of the new Windows, and their columns.
struct SortedFunctions {
  Functions functions;
  Cols cols;
};

Order whole_order(const Window::Function& function) {
  Order order = function.order;
  order.insert(order.end(), function.ties.begin(), function.ties.end());
  return order;
}

// Any new row changes such a function in every row, so it gets a Window of its own, above the others.
bool sees_whole_partition(const Window::Function& function) {
  return function.rule.is_unbounded() && whole_order(function).empty();
}

bool can_join(const Functions& others, const Window::Function& function, const Keys& keys) {
  Functions all = others;
  all.push_back(function);
  const std::optional<Order> order = common_order(all);
  if (!order || sees_whole_partition(others[0]) != sees_whole_partition(function)) return false;
  // The server sorts by a partition key in the direction that ORDER BY gives it. A function whose order lacks that key
  // would then get a sort of its own, and might see the tied rows in another order.
  const ColSet partition = set_of(columns_of(keys));
  return std::ranges::all_of(all, [&](const Window::Function& own) {
    return std::none_of(order->begin() + std::ssize(own.order), order->end(),
                        [&](const SortKey& key) { return partition.contains(key.col); });
  });
}

bool can_sequence(const Rel& rel, const Columns& columns) {
  constexpr size_t kMostColumns = 700;  // a query may have twice as many, and a table 1,600
  const auto& window = std::get<Window>(rel.op);
  const auto is_sortable = [](const Window::Function& function) {
    const Order order = whole_order(function);
    return order.size() <= Window::kMaxSequenceKeys && std::ranges::all_of(order, &SortKey::indexable);
  };
  const Cols all = concat(rel.inputs[0]->cols, function_columns(rel));
  return all.size() <= kMostColumns && std::ranges::all_of(window.functions, is_sortable) &&
         std::ranges::none_of(all, [&](Col col) { return columns.type(col)->anonymous; }) &&
         std::ranges::all_of(window.keys,
                             [&](const Key& key) { return key.dependent || columns.type(key.col)->hashable; });
}

// The rank of a row that starts a group of peers is its row number.
void add_row_number(SortedFunctions& sorted, const Order& order, Builder& builder) {
  const auto has = [&](WindowRule::Kind kind) {
    return std::ranges::any_of(sorted.functions, [&](const Window::Function& own) { return own.rule.kind == kind; });
  };
  if (!has(WindowRule::Kind::kRank) || has(WindowRule::Kind::kRowNumber)) return;
  sorted.functions.push_back({.call = "pg_catalog.row_number()",
                              .order = order,
                              .frame = {},
                              .rule = {.kind = WindowRule::Kind::kRowNumber, .behind = {}, .ahead = {}},
                              .hidden = true});
  sorted.cols.push_back(builder.add(bigint()));
}

RelPtr sequenced(const RelPtr& rel, Builder& builder) {
  const auto& window = std::get<Window>(rel->op);
  const Cols outputs = function_columns(*rel);
  std::vector<SortedFunctions> parts;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Window::Function& function = window.functions[i];
    auto part = std::ranges::find_if(
        parts, [&](const SortedFunctions& own) { return can_join(own.functions, function, window.keys); });
    if (part == parts.end()) part = parts.emplace(part);
    part->functions.push_back(function);
    part->cols.push_back(outputs[i]);
  }
  std::stable_partition(parts.begin(), parts.end(), [](const SortedFunctions& part) {
    return std::ranges::none_of(part.functions, [](const Window::Function& own) { return own.rule.is_unbounded(); });
  });
  RelPtr result = rel->inputs[0];
  for (SortedFunctions& part : parts) {
    const Order order = common_order(part.functions).value();
    add_row_number(part, order, builder);
    result = make(Window{window.keys, std::move(part.functions), order}, concat(result->cols, part.cols), {result});
  }
  return make(Block{{}, builder.refs(rel->cols)}, rel->cols, {result});
}

}  // namespace

Cols function_columns(const Rel& window) {
  return {window.cols.end() - std::ssize(std::get<Window>(window.op).functions), window.cols.end()};
}

RelPtr with_functions(const Rel& window, const std::vector<size_t>& positions, const RelPtr& input) {
  const auto& all = std::get<Window>(window.op);
  const Cols names = function_columns(window);
  Window own{.keys = all.keys, .functions = {}};
  Cols cols = input->cols;
  for (const size_t i : positions) {
    own.functions.push_back(all.functions[i]);
    cols.push_back(names[i]);
  }
  return positions.empty() ? input : make(std::move(own), std::move(cols), {input});
}

std::optional<Order> common_order(const Functions& functions) {
  Order longest;
  for (const Window::Function& function : functions) {
    Order order = whole_order(function);
    if (order.size() > longest.size()) order.swap(longest);
    const auto same = [](const SortKey& a, const SortKey& b) { return a.col == b.col && a.direction == b.direction; };
    if (!std::equal(order.begin(), order.end(), longest.begin(), same)) return std::nullopt;
  }
  return longest;
}

RelPtr sequence_windows(const RelPtr& root, Builder& builder) {
  if (!builder.uses(CostRule::kWindowRanges)) return root;
  return transform(root, [&](const RelPtr& rel) {
    return rel->as<Window>() && !rel->constant() && can_sequence(*rel, builder) ? sequenced(rel, builder) : rel;
  });
}

}  // namespace ivm::optimize
