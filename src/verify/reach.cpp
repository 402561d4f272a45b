#include "verify/reach.hpp"

#include "rows/value.hpp"

namespace ivm::verify {
namespace {

using algebra::Col;
using algebra::ColSet;
using algebra::overlaps;

// What may differ between two right results of a node.
struct Reach {
  bool rows = false;  // which rows it has, whatever columns one looks at
  ColSet cols;
};

// Visits an operator, and returns the reach of its result.
struct ReachThrough {
  const algebra::Columns& columns;
  const OwnKeys& own_keys;
  const algebra::Rel& rel;
  const ColSet& input;  // the open columns of all its inputs
  const ColSet& own;    // those that its own ties leave open

  bool reads_open(const algebra::Exprs& exprs) const { return overlaps(algebra::columns_of(exprs), input); }
  bool reads_open(const algebra::Keys& keys) const {
    return overlaps(algebra::set_of(algebra::columns_of(keys)), input);
  }
  bool reads_open(const algebra::Order& order) const {
    return std::any_of(order.begin(), order.end(),
                       [&](const algebra::SortKey& key) { return input.contains(key.col); });
  }

  Reach operator()(const algebra::Scan& /*op*/) const { return {!own.empty(), {}}; }
  Reach operator()(const algebra::Source& /*op*/) const { return {}; }
  Reach operator()(const algebra::Clock& /*op*/) const { return {}; }
  Reach operator()(const algebra::Self& /*op*/) const { return {}; }
  Reach operator()(const algebra::Recompute& /*op*/) const { return {}; }
  Reach operator()(const algebra::Fixpoint& /*op*/) const { return {!input.empty(), {}}; }
  Reach operator()(const algebra::Apply& /*op*/) const { return {overlaps(rel.inputs[1]->free, input), input}; }
  Reach operator()(const algebra::Repeat& op) const { return {input.contains(op.times), input}; }

  Reach operator()(const algebra::LeftJoin& op) const {
    Reach result{reads_open(op.conjuncts), input};
    if (op.pick && (!own.empty() || reads_open(op.pick->order))) {
      std::ranges::copy_if(op.pick->shown, std::inserter(result.cols, result.cols.end()),
                           [&](Col col) { return col != op.pick->marker; });
    }
    return result;
  }

  Reach operator()(const algebra::Block& op) const {
    Reach result{reads_open(op.conjuncts), {}};
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (overlaps(op.outputs[i].columns(), input)) result.cols.insert(rel.cols[i]);
    }
    return result;
  }

  Reach operator()(const algebra::Union& op) const {
    Reach result;
    for (const algebra::Cols& source : op.sources) {
      for (size_t i = 0; i < rel.cols.size(); ++i) {
        if (input.contains(source[i])) result.cols.insert(rel.cols[i]);
      }
    }
    return result;
  }

  Reach operator()(const algebra::Reduce& op) const {
    Reach result{reads_open(op.keys), own};
    for (size_t i = 0; i < op.aggregates.size(); ++i) {
      if (overlaps(op.aggregates[i].call.columns(), input)) result.cols.insert(rel.cols[op.keys.size() + i]);
    }
    return result;
  }

  Reach operator()(const algebra::Window& op) const {
    Reach result{false, input};
    result.cols.insert(own.begin(), own.end());
    for (size_t i = 0; i < op.functions.size(); ++i) {
      const algebra::Window::Function& function = op.functions[i];
      if (reads_open(op.keys) || reads_open(algebra::Exprs{function.call}) || reads_open(function.order) ||
          reads_open(function.ties))
        result.cols.insert(rel.cols[rel.cols.size() - op.functions.size() + i]);
    }
    return result;
  }

  // Tied rows agree in the keys and their own sort keys, unless equal values of their types can be told apart.
  Reach operator()(const algebra::Limit& op) const {
    const bool open_order = reads_open(op.order);
    if (reads_open(op.keys) || reads_open(algebra::Exprs{op.count, op.offset}) || (open_order && op.ties))
      return {true, {}};
    if (own.empty() && !open_order) return {false, input};
    Reach result{false, algebra::set_of(rel.cols)};
    const auto fix = [&](Col col) {
      const algebra::Type& type = *columns.type(col);
      if (rows::Codec(type.oid, type.typmod, type.collation).exact()) result.cols.erase(col);
    };
    for (const algebra::Key& key : op.keys) fix(key.col);
    for (const algebra::SortKey& key : own_keys.of_limit(op.order)) {
      if (!open_order && key.indexable) fix(key.col);
    }
    return result;
  }
};

// Adds the columns of a step that copy one of the `lists`, and removes those that may have other elements too.
void follow_lists(const algebra::Rel& rel, const ColSet& open_input, const ColSet& own, ColSet& lists) {
  if (const auto* block = rel.as<algebra::Block>()) {
    for (size_t i = 0; i < block->outputs.size(); ++i) {
      if (lists.contains(block->outputs[i].as_column())) lists.insert(rel.cols[i]);
    }
  } else if (const auto* reduce = rel.as<algebra::Reduce>()) {
    for (size_t i = 0; i < reduce->aggregates.size(); ++i) {
      if (overlaps(reduce->aggregates[i].call.columns(), open_input)) lists.erase(rel.cols[reduce->keys.size() + i]);
    }
  } else if (const auto* limit = rel.as<algebra::Limit>()) {
    const auto is_open = [&](const algebra::SortKey& key) { return open_input.contains(key.col); };
    if (own.empty() && std::none_of(limit->order.begin(), limit->order.end(), is_open)) return;
    for (const Col col : rel.cols) lists.erase(col);
  } else if (const algebra::Pick* pick = algebra::pick_of(rel)) {
    for (const Col col : pick->shown) lists.erase(col);
  }
}

}  // namespace

std::optional<FixedColumns> fixed_columns(const plan::Plan& plan, const OwnKeys& own_keys, const OpenColumns& open,
                                          ColSet lists) {
  const ColSet none;
  std::vector<ColSet> reached;  // by step
  for (const plan::Step& step : plan.steps) {
    ColSet input;
    for (const int position : step.inputs) {
      if (position != plan::kConstant) input.insert(reached[position].begin(), reached[position].end());
    }
    const auto found = open.find(step.rel.get());
    const ColSet& own = found != open.end() ? found->second : none;
    Reach reach = std::visit(ReachThrough{plan.columns, own_keys, *step.rel, input, own}, step.rel->op);
    follow_lists(*step.rel, input, own, lists);
    // Every step leads to the root.
    if (reach.rows) return std::nullopt;
    reached.push_back(std::move(reach.cols));
  }
  FixedColumns result;
  for (size_t i = 0; i < plan.root->cols.size(); ++i) {
    if (reached.empty() || !reached.back().contains(plan.root->cols[i])) {
      result.values.push_back(i);
    } else if (lists.contains(plan.root->cols[i])) {
      result.characters.push_back(i);
    }
  }
  return result;
}

}  // namespace ivm::verify
