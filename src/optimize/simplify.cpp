// Merges blocks, pushes filters down, and prunes unused columns.
#include "optimize/simplify.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

size_t length_of(const Exprs& exprs) {
  size_t result = 0;
  for (const Expr& expr : exprs) result += expr.sql().size();
  return result;
}

// Whether merging `input` into `reader` would repeat too much SQL. Merging replaces each column by its expression, so
// nested levels of `SELECT x + x AS x` double the text at each level. The server's planner would do the same to nested
// subqueries, which is why such an input is stored.
bool repeats_much(const Block& reader, const Rel& input) {
  constexpr size_t kLongOutput = 1'000, kMostRepeated = 8'000, kLongConditions = 16'000;  // in bytes of SQL
  const Exprs& outputs = std::get<Block>(input.op).outputs;
  std::map<Col, Expr> values;
  Exprs once;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].sql().size() < kLongOutput) continue;
    values[input.cols[i]] = outputs[i];
    once.push_back(outputs[i]);
  }
  if (values.empty()) return false;
  size_t merged = 0, apart = length_of(once);
  for (const Exprs* exprs : {&reader.conjuncts, &reader.outputs}) {
    merged += length_of(substitute(*exprs, values));
    apart += length_of(*exprs);
  }
  // If each level has a condition on an output that grows from level to level, the conditions add up to a quadratic
  // length. So once they are long, no more growth is allowed.
  return merged > apart + (length_of(std::get<Block>(input.op).conjuncts) > kLongConditions ? 0 : kMostRepeated);
}

class Simplifier {
 public:
  Simplifier(const Builder& builder, Shaping shaping) : builder_(builder), shaping_(shaping) {}

  // Simplifies a node whose inputs have been simplified already.
  RelPtr visit(const RelPtr& rel) const {
    if (rel->constant()) return rel;
    if (rel->as<Block>()) return push_filters(merge(rel));
    if (const auto* join = rel->as<LeftJoin>()) {
      Exprs rest = join->conjuncts;
      const RelPtr right = take_filters(rel->inputs[1], set_of(rel->inputs[1]->cols), rest);
      return make(LeftJoin{std::move(rest), join->pick}, rel->cols, {rel->inputs[0], right});
    }
    return rel;
  }

 private:
  RelPtr merge(const RelPtr& rel) const {
    const auto& own = std::get<Block>(rel->op);
    Block merged{.conjuncts = {}, .outputs = {}, .fenced = own.fenced};
    Rels inputs;
    std::map<Col, Expr> values;
    for (const RelPtr& input : rel->inputs) {
      const auto* block = input->as<Block>();
      if (!block || block->fenced) {
        inputs.push_back(input);
        continue;
      }
      if (shaping_ == Shaping::kBounded && repeats_much(own, *input)) {
        Block fenced{.conjuncts = block->conjuncts, .outputs = block->outputs, .fenced = true};
        inputs.push_back(make(std::move(fenced), input->cols, input->inputs));
        continue;
      }
      inputs.insert(inputs.end(), input->inputs.begin(), input->inputs.end());
      merged.conjuncts.insert(merged.conjuncts.end(), block->conjuncts.begin(), block->conjuncts.end());
      for (size_t i = 0; i < input->cols.size(); ++i) values[input->cols[i]] = block->outputs[i];
    }
    for (const Expr& conjunct : own.conjuncts) merged.conjuncts.push_back(conjunct.substitute(values));
    merged.outputs = substitute(own.outputs, values);
    return make(std::move(merged), rel->cols, std::move(inputs));
  }

  // Returns `rel` filtered by the conjuncts that read only `visible` columns, and removes those from `conjuncts`.
  RelPtr take_filters(const RelPtr& rel, const ColSet& visible, Exprs& conjuncts) const {
    Exprs taken, rest;
    for (Expr& conjunct : conjuncts) {
      const ColSet reads = conjunct.columns();
      (!reads.empty() && within(reads, visible) ? taken : rest).push_back(std::move(conjunct));
    }
    conjuncts = std::move(rest);
    return taken.empty() ? rel : visit(builder_.filter(rel, std::move(taken)));
  }

  // Moves a block's conditions into the left input of a LeftJoin or an Apply beneath it, if they read only that input.
  RelPtr push_filters(const RelPtr& rel) const {
    const auto takes_filters = [](const RelPtr& input) {
      return !input->constant() && (input->as<LeftJoin>() || input->as<Apply>());
    };
    if (std::ranges::none_of(rel->inputs, takes_filters)) return rel;
    Block block = std::get<Block>(rel->op);
    Rels inputs = rel->inputs;
    for (RelPtr& input : inputs) {
      if (!takes_filters(input)) continue;
      const RelPtr& left = input->inputs[0];
      input = with_inputs(input, {take_filters(left, set_of(left->cols), block.conjuncts), input->inputs[1]});
    }
    return make(std::move(block), rel->cols, std::move(inputs));
  }

  const Builder& builder_;
  const Shaping shaping_;
};

template <class T>
std::vector<T> keep(const std::vector<T>& items, const Cols& cols, const ColSet& needed, size_t first = 0) {
  std::vector<T> result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (needed.contains(cols[first + i])) result.push_back(items[i]);
  }
  return result;
}

// Drops the columns of one node that are not `needed`, and returns the columns that it still reads from its inputs. For
// a Union the caller finds those in its `sources`.
ColSet narrow(Op& op, Cols& cols, ColSet needed) {
  ColSet reads;
  if (auto* scan = std::get_if<Scan>(&op)) {
    scan->attributes = keep(scan->attributes, cols, needed);
  } else if (auto* block = std::get_if<Block>(&op)) {
    block->outputs = keep(block->outputs, cols, needed);
  } else if (auto* all = std::get_if<Union>(&op)) {
    for (Cols& source : all->sources) source = keep(source, cols, needed);
  } else if (auto* reduce = std::get_if<Reduce>(&op)) {
    needed.insert(reduce->row_count);
    reduce->aggregates = keep(reduce->aggregates, cols, needed, reduce->keys.size());
    const ColSet read = reads_of(op);
    for (size_t i = 0; i < reduce->keys.size(); ++i) {
      if (!reduce->keys[i].redundant || read.contains(cols[i])) needed.insert(cols[i]);
    }
    reduce->keys = keep(reduce->keys, cols, needed);
  } else if (auto* window = std::get_if<Window>(&op)) {
    if (window->sequence) {
      needed.merge(reads_of(op));
      needed.insert(cols.end() - std::ssize(window->functions), cols.end());
    }
    window->functions = keep(window->functions, cols, needed, cols.size() - window->functions.size());
    needed.merge(set_of(columns_of(window->keys)));
    reads = needed;
  } else if (auto* limit = std::get_if<Limit>(&op)) {
    needed.merge(limit->merges ? reads_of(op) : set_of(columns_of(limit->keys)));
    reads = needed;
  } else if (auto* join = std::get_if<LeftJoin>(&op); join && join->pick) {
    std::erase_if(join->pick->shown, [&](Col col) { return !needed.contains(col); });
    reads = needed;
  } else if (auto* fixpoint = std::get_if<Fixpoint>(&op)) {
    needed = set_of(cols);
    for (const Cols& source : fixpoint->sources) reads.merge(set_of(source));
  } else if (std::holds_alternative<Source>(op) || std::holds_alternative<Self>(op) ||
             std::holds_alternative<Clock>(op)) {
    needed = set_of(cols);
  } else {
    reads = needed;
  }
  cols = keep(cols, cols, needed);
  reads.merge(reads_of(op));
  return reads;
}

}  // namespace

RelPtr simplify(const RelPtr& root, const Builder& builder, Shaping shaping) {
  const Simplifier simplifier(builder, shaping);
  return transform(root, [&](const RelPtr& rel) { return simplifier.visit(rel); });
}

RelPtr prune(const RelPtr& root) {
  struct Node {
    ColSet needed;
    Op op;
    Cols cols;
    RelPtr result;
  };
  const Rels order = bottom_up(root);
  std::map<const Rel*, Node> nodes;
  nodes[root.get()].needed = set_of(root->cols);
  for (auto it = order.rbegin(); it != order.rend(); ++it) {
    const Rel& rel = **it;
    checkpoint();
    Node& node = nodes[&rel];
    node.op = rel.op;
    node.cols = rel.cols;
    ColSet reads = rel.as<Recompute>() ? set_of(columns_of(rel.inputs)) : narrow(node.op, node.cols, node.needed);
    if (rel.as<Apply>()) reads.insert(rel.inputs[1]->free.begin(), rel.inputs[1]->free.end());
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      const auto* all = std::get_if<Union>(&node.op);
      nodes[rel.inputs[i].get()].needed.merge(all ? set_of(all->sources[i]) : ColSet(reads));
    }
  }
  for (const RelPtr& rel : order) {
    Node& node = nodes[rel.get()];
    Rels inputs;
    for (const RelPtr& input : rel->inputs) inputs.push_back(nodes[input.get()].result);
    if (rel->as<LeftJoin>() || rel->as<Apply>()) node.cols = columns_of(inputs);
    node.result = make(std::move(node.op), std::move(node.cols), std::move(inputs));
  }
  return nodes[root.get()].result;
}

}  // namespace ivm::optimize
