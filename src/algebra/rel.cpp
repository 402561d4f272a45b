// Constructs, traverses and rewrites graphs of operators.
#include "algebra/rel.hpp"

#include <charconv>

#include "algebra/checkpoint.hpp"

namespace ivm::algebra {
namespace {

void collect(const RelPtr& rel, std::set<const Rel*>& seen, Rels& order) {
  if (!seen.insert(rel.get()).second) return;
  checkpoint();
  for (const RelPtr& input : rel->inputs) collect(input, seen, order);
  order.push_back(rel);
}

}  // namespace

std::vector<Expr*> expressions_of(Op& op) {
  std::vector<Expr*> result;
  const auto add = [&](Exprs& exprs) {
    for (Expr& expr : exprs) result.push_back(&expr);
  };
  if (auto* source = std::get_if<Source>(&op)) {
    result.push_back(&source->query);
  } else if (auto* block = std::get_if<Block>(&op)) {
    add(block->conjuncts);
    add(block->outputs);
  } else if (auto* left = std::get_if<LeftJoin>(&op)) {
    add(left->conjuncts);
  } else if (auto* apply = std::get_if<Apply>(&op)) {
    add(apply->guard);
  } else if (auto* reduce = std::get_if<Reduce>(&op)) {
    for (Aggregate& aggregate : reduce->aggregates) result.insert(result.end(), {&aggregate.call, &aggregate.empty});
  } else if (auto* window = std::get_if<Window>(&op)) {
    for (Window::Function& function : window->functions) result.insert(result.end(), {&function.call, &function.frame});
  } else if (auto* limit = std::get_if<Limit>(&op)) {
    result = {&limit->count, &limit->offset};
  }
  return result;
}

std::vector<const Expr*> expressions_of(const Op& op) {
  const std::vector<Expr*> all = expressions_of(const_cast<Op&>(op));
  return {all.begin(), all.end()};
}

ColSet reads_of(const Op& op) {
  ColSet result;
  for (const Expr* expr : expressions_of(op)) result.merge(expr->columns());
  const auto add = [&](const auto& keys) {
    for (const auto& key : keys) result.insert(key.col);
  };
  if (const auto* repeat = std::get_if<Repeat>(&op)) {
    result.insert(repeat->times);
  } else if (const auto* reduce = std::get_if<Reduce>(&op)) {
    add(reduce->keys);
    for (const Aggregate& aggregate : reduce->aggregates) result.merge(set_of(aggregate.args));
  } else if (const auto* window = std::get_if<Window>(&op)) {
    add(window->keys);
    for (const Window::Function& function : window->functions) {
      add(function.order);
      add(function.ties);
    }
  } else if (const auto* limit = std::get_if<Limit>(&op)) {
    add(limit->keys);
    add(limit->order);
  } else if (const auto* join = std::get_if<LeftJoin>(&op); join && join->pick) {
    add(join->pick->order);
  }
  return result;
}

RelPtr make(Op op, Cols cols, Rels inputs) {
  checkpoint();
  Rel rel{std::move(op), std::move(cols), std::move(inputs), {}, {}};
  rel.free = reads_of(rel.op);
  rel.has_table = rel.as<Scan>() || rel.as<Clock>();
  rel.has_clock = rel.as<Clock>() || (rel.as<Recompute>() && rel.as<Recompute>()->body->has_clock);
  for (const Expr* expr : expressions_of(rel.op)) rel.has_clock |= !expr->clock_values().empty();
  for (const RelPtr& input : rel.inputs) {
    rel.free.insert(input->free.begin(), input->free.end());
    rel.selves.insert(input->selves.begin(), input->selves.end());
    rel.has_table |= input->has_table;
    rel.has_clock |= input->has_clock;
    rel.unfolded = std::min(rel.unfolded + input->unfolded, kHugeSize);
  }
  for (const Col col : concat(columns_of(rel.inputs), rel.cols)) rel.free.erase(col);
  if (const auto* self = rel.as<Self>()) rel.selves.insert(self->id);
  if (const auto* fixpoint = rel.as<Fixpoint>()) rel.selves.erase(fixpoint->id);
  return std::make_shared<const Rel>(std::move(rel));
}

void reverse(SortKey& key) {
  key.direction = std::string(key.direction.starts_with("DESC") ? "ASC" : "DESC") +
                  (key.direction.ends_with("FIRST") ? " NULLS LAST" : " NULLS FIRST");
}

std::optional<int64_t> literal_count(const Expr& count) {
  std::string text = count.sql();
  if (text.ends_with("::bigint")) text.resize(text.rfind("::"));
  std::erase_if(text, [](char c) { return c == '(' || c == ')' || c == '\''; });
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && value >= 0 ? std::optional(value) : std::nullopt;
}

RelPtr with_inputs(const RelPtr& rel, Rels inputs) {
  if (inputs == rel->inputs) return rel;
  Cols cols = rel->as<LeftJoin>() || rel->as<Apply>() ? columns_of(inputs) : rel->cols;
  return make(rel->op, std::move(cols), std::move(inputs));
}

Cols columns_of(const Rels& rels) {
  Cols result;
  for (const RelPtr& rel : rels) result.insert(result.end(), rel->cols.begin(), rel->cols.end());
  return result;
}

Cols columns_of(const Keys& keys) {
  Cols result;
  for (const Key& key : keys) result.push_back(key.col);
  return result;
}

Rels bottom_up(const RelPtr& root) {
  std::set<const Rel*> seen;
  Rels order;
  collect(root, seen, order);
  return order;
}

RelPtr transform(const RelPtr& root, const std::function<RelPtr(const RelPtr&)>& visit) {
  std::map<const Rel*, RelPtr> done;
  for (const RelPtr& rel : bottom_up(root)) {
    Rels inputs;
    for (const RelPtr& input : rel->inputs) inputs.push_back(done.at(input.get()));
    done[rel.get()] = visit(with_inputs(rel, std::move(inputs)));
  }
  return done.at(root.get());
}

RelPtr substitute(const RelPtr& rel, const std::map<Col, Expr>& values) {
  std::map<Col, Expr> used;
  for (const auto& [col, value] : values) {
    if (rel->free.contains(col)) used.emplace(col, value);
  }
  if (used.empty()) return rel;
  Op op = rel->op;
  for (Expr* expr : expressions_of(op)) *expr = expr->substitute(used);
  Rels inputs;
  for (const RelPtr& input : rel->inputs) inputs.push_back(substitute(input, used));
  return make(std::move(op), rel->cols, std::move(inputs));
}

RelPtr Builder::product(Rels inputs, Exprs conjuncts) const {
  Cols cols = columns_of(inputs);
  Block block{std::move(conjuncts), refs(cols)};
  return make(std::move(block), std::move(cols), std::move(inputs));
}

RelPtr Builder::filter(const RelPtr& input, Exprs conjuncts) const {
  return conjuncts.empty() ? input : product({input}, std::move(conjuncts));
}

RelPtr Builder::project(const RelPtr& input, Exprs outputs) {
  Cols cols;
  for (const Expr& output : outputs) cols.push_back(add(output.type));
  return make(Block{{}, std::move(outputs)}, std::move(cols), {input});
}

Col Builder::compute(RelPtr& rel, const Expr& value) {
  const Col bare = value.as_column();
  const bool has = std::find(rel->cols.begin(), rel->cols.end(), bare) != rel->cols.end();
  if (has && (!value.type || value.type->collation == type(bare)->collation)) return bare;
  Block block{{}, refs(rel->cols)};
  block.outputs.push_back(value);
  const Col col = add(value.type);
  rel = make(std::move(block), concat(rel->cols, {col}), {rel});
  return col;
}

RelPtr Builder::union_all(Rels inputs) {
  Union op;
  for (const RelPtr& input : inputs) op.sources.push_back(input->cols);
  Cols cols = copy(inputs.at(0)->cols);
  return make(std::move(op), std::move(cols), std::move(inputs));
}

RelPtr Builder::reduce(const RelPtr& input, Reduce op) {
  Cols cols = copy(columns_of(op.keys));
  for (const Aggregate& aggregate : op.aggregates) cols.push_back(add(aggregate.call.type));
  return make(std::move(op), std::move(cols), {input});
}

RelPtr Builder::distinct(const RelPtr& input, const Cols& cols) {
  Reduce op;
  for (const Col col : cols) op.keys.push_back({col});
  return reduce(input, std::move(op));
}

RelPtr Builder::left_join(const RelPtr& left, const RelPtr& right, Exprs conjuncts) {
  return make(LeftJoin{std::move(conjuncts)}, concat(left->cols, right->cols), {left, right});
}

// A full join is the left join, UNION ALL the right rows that match no left row. The result keeps the column names of
// the inputs.
RelPtr Builder::full_join(const RelPtr& left, const RelPtr& right,
                          const std::function<RelPtr(const RelPtr&, const RelPtr&)>& outer) {
  const Cols cols = concat(left->cols, right->cols);
  RelPtr marked = left;
  const Col mark = compute(marked, Expr("true").typed(boolean()));
  const RelPtr unmatched = filter(outer(right, marked), {ref(mark) + " IS NULL"});
  const RelPtr both = union_all({project(outer(left, right), refs(cols)), project(unmatched, refs(cols))});
  return make(Block{{}, refs(both->cols)}, cols, {both});
}

RelPtr Builder::apply(const RelPtr& left, const RelPtr& right, Apply op) {
  return make(std::move(op), concat(left->cols, right->cols), {left, right});
}

Aggregate Builder::count(Col arg) const {
  const Expr call = "pg_catalog.count(" + (arg != 0 ? ref(arg) : Expr("*")) + ")";
  return {Aggregate::Kind::kCount, arg != 0 ? Cols{arg} : Cols{}, call.typed(bigint()), "0::bigint"};
}

Aggregate Builder::exists(Col arg) const {
  const Aggregate counted = count(arg);
  return {Aggregate::Kind::kExists, counted.args, ("(" + counted.call + " > 0)").typed(boolean()), "false"};
}

}  // namespace ivm::algebra
