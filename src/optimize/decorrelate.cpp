// Removes each Apply whose right input reads a table, by the cheapest rewrite that is safe for it.
#include "optimize/decorrelate.hpp"

#include <algorithm>
#include <optional>

#include "optimize/domain.hpp"
#include "optimize/lookup_joins.hpp"
#include "optimize/narrow.hpp"
#include "optimize/recursion.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// Whether a condition may raise an error that depends on both sides of a join, as `12 / (a.x - b.x) > 0` may. A delta
// query pairs old rows of one side with new rows of the other. Those never existed together, so it must not evaluate
// such a condition for them.
bool raises_for_pairs(const Exprs& conjuncts, const Rel& left, const Rel& right) {
  if ((left.constant() && !left.has_clock) || (right.constant() && !right.has_clock)) return false;
  for (const Expr& conjunct : conjuncts) {
    for (const ColSet& hazard : conjunct.hazards) {
      if (overlaps(hazard, set_of(left.cols)) && overlaps(hazard, set_of(right.cols))) return true;
    }
  }
  return false;
}

bool exactly_one_row(const Rel& rel) {
  if (const auto* reduce = rel.as<Reduce>()) return reduce->scalar;
  const auto* block = rel.as<Block>();
  return (rel.as<Apply>() || (block && block->conjuncts.empty())) &&
         std::all_of(rel.inputs.begin(), rel.inputs.end(), [](const RelPtr& input) { return exactly_one_row(*input); });
}

class Decorrelator {
 public:
  Decorrelator(Builder& builder, Shaping shaping) : builder_(builder), shaping_(shaping) {}

  // Works from the top down, so that `rel` never has a free column.
  RelPtr run(const RelPtr& rel) {
    if (rel->constant()) return rel;
    if (const auto known = done_.find(rel); known != done_.end()) return known->second;
    RelPtr result = rewrite(rel);
    done_[result] = result;
    return done_[rel] = result;
  }

 private:
  RelPtr rewrite(const RelPtr& rel) {
    if (const auto* op = rel->as<Apply>(); op && !rel->inputs[1]->constant()) {
      return run(unnest(run(rel->inputs[0]), rel->inputs[1], *op));
    }
    if (const auto* op = rel->as<LeftJoin>(); op && raises_for_pairs(op->conjuncts, *rel->inputs[0], *rel->inputs[1])) {
      return run(by_domain(run(rel->inputs[0]), builder_.filter(rel->inputs[1], op->conjuncts), {.outer = true}));
    }
    Rels inputs;
    for (const RelPtr& input : rel->inputs) inputs.push_back(run(input));
    RelPtr result = with_inputs(rel, std::move(inputs));
    const auto* fixpoint = result->as<Fixpoint>();
    if (!fixpoint || !result->selves.empty() || linear(*result->inputs[1], fixpoint->id)) return result;

    // A recursion that is not linear has no delta rule, so it is recomputed whole.
    const RelPtr body = prune(rel);
    Rels scans;
    for (const RelPtr& node : bottom_up(body)) {
      if (node->as<Scan>()) scans.push_back(node);
    }
    return make(Recompute{body, "its recursive term groups, orders or correlates the recursive rows"}, rel->cols,
                scans);
  }

  // Removes one Apply. The result may hold others, whose right inputs are smaller.
  RelPtr unnest(const RelPtr& left, const RelPtr& right, Apply op) {
    if (exactly_one_row(*right)) op.outer = false;
    if (!overlaps(right->free, set_of(left->cols))) return joined(left, {right, {}}, op.outer);

    if (const auto* block = right->as<Block>(); block && !op.outer && op.guard.empty()) {
      return lift_block_above_apply(left, *right, *block, op);
    }
    if (const auto* block = right->as<Block>(); block && exactly_one_row(*right))
      return lift_block_above_apply(left, *right, *block, op);
    if (const auto* inner = right->as<Apply>(); inner && !op.outer && (op.guard.empty() || exactly_one_row(*right))) {
      Apply second = *inner;
      second.guard.insert(second.guard.end(), op.guard.begin(), op.guard.end());
      return Builder::apply(Builder::apply(left, right->inputs[0], op), right->inputs[1], second);
    }
    if (const auto* reduce = right->as<Reduce>(); reduce && reduce->scalar) return scalar(left, *right, op);

    const std::optional<Lifted> lifted = lift(right);
    if (lifted && !needs_guard(lifted->conjuncts, *left, op) &&
        !(op.outer && raises_for_pairs(lifted->conjuncts, *left, *lifted->rel))) {
      if (is_better_looked_up(*left, *lifted)) {
        if (RelPtr direct = by_lookup(left, right, op)) return direct;
      }
      return joined(left, {narrow_groups(left, lifted->rel, lifted->conjuncts, builder_), lifted->conjuncts}, op.outer);
    }
    const RelPtr direct = by_lookup(left, right, op);
    return direct ? direct : by_domain(left, right, op);
  }

  // Null unless the subquery can be a lookup join: see optimize/lookup_joins.hpp.
  RelPtr by_lookup(const RelPtr& left, const RelPtr& right, const Apply& op) {
    const auto lift_safely = [&](const RelPtr& rows) {
      std::optional<Lifted> lifted = lift(rows);
      if (lifted &&
          (needs_guard(lifted->conjuncts, *left, op) || raises_for_pairs(lifted->conjuncts, *left, *lifted->rel)))
        lifted.reset();
      return lifted;
    };
    return as_lookup_join(left, right, op, lift_safely, builder_);
  }

  // Whether a condition might raise an error for an outer row that does not use the subquery, as `price = 3 / shop` in
  // `CASE WHEN shop <> 0 THEN (SELECT ...) END`. A join would evaluate it for every row, which release 0.1 did.
  bool needs_guard(const Exprs& conjuncts, const Rel& left, const Apply& op) const {
    const auto may_fail = [&](const Expr& conjunct) {
      return conjunct.fragile && std::ranges::any_of(conjunct.hazards, [&](const ColSet& hazard) {
               return overlaps(hazard, set_of(left.cols));
             });
    };
    return shaping_ == Shaping::kBounded && !op.guard.empty() && std::ranges::any_of(conjuncts, may_fail);
  }

  RelPtr joined(const RelPtr& left, const Lifted& right, bool outer) const {
    return outer ? Builder::left_join(left, right.rel, right.conjuncts)
                 : builder_.product({left, right.rel}, right.conjuncts);
  }

  // Moves a Block above the Apply, since its conditions and outputs can be evaluated after the join. Those of its
  // inputs that are correlated each get an Apply of their own.
  RelPtr lift_block_above_apply(const RelPtr& left, const Rel& right, Block block, const Apply& op) const {
    Rels inputs{left};
    for (const RelPtr& input : right.inputs) {
      if (input->free.empty()) {
        inputs.push_back(input);
      } else {
        inputs[0] = Builder::apply(inputs[0], input, op);
      }
    }
    const Exprs passed = builder_.refs(left->cols);
    block.outputs.insert(block.outputs.begin(), passed.begin(), passed.end());
    return make(std::move(block), concat(left->cols, right.cols), std::move(inputs));
  }

  // An aggregate without GROUP BY gives a row even for no input. So it becomes an outer Apply of the same aggregate
  // with no row for no input, followed by fill_empty_groups().
  RelPtr scalar(const RelPtr& left, const Rel& right, const Apply& op) {
    Reduce groups = std::get<Reduce>(right.op);
    groups.scalar = false;
    for (Aggregate& aggregate : groups.aggregates) aggregate.empty = {};
    groups.aggregates.push_back(builder_.exists(0));
    const RelPtr grouped = builder_.reduce(right.inputs[0], std::move(groups));
    const RelPtr joined = Builder::apply(left, grouped, {.outer = true, .guard = op.guard});
    return fill_empty_groups(joined, left->cols, right, grouped->cols, grouped->cols.back(), builder_);
  }

  // Evaluates the subquery once for each distinct value of the outer columns that it reads, and joins the result back
  // to the outer rows by that value. See optimize/domain.hpp.
  RelPtr by_domain(RelPtr left, const RelPtr& right, const Apply& op) {
    const Cols params(right->free.begin(), right->free.end());
    const Expr image = "ivm.image(" + join(builder_.refs(params), ", ") + ")";
    const Col token = builder_.compute(left, image.typed(bytes()));
    // The domain and the final join both read the outer rows. The alias keeps those one shared node.
    const RelPtr shared = left;
    left = make(Union{{shared->cols}}, shared->cols, {shared});
    Domain domain(builder_.filter(left, op.guard), token, params, builder_);
    const Domain::Bound bound = domain.bind(right);
    return joined(left, {bound.rel, {equal(builder_.ref(token), builder_.ref(bound.token))}}, op.outer);
  }

  // The cheap way to remove a correlation: pulls the conditions that read outer columns up to the top of the subquery.
  // Returns nothing if an outer column is read where that cannot be done.
  std::optional<Lifted> lift(const RelPtr& rel) {
    if (rel->free.empty()) return Lifted{rel, {}};
    if (rel->as<Block>()) return lift_block(*rel);
    if (rel->inputs.empty() || rel->as<Union>() || rel->as<Fixpoint>()) return std::nullopt;
    const ColSet& outer = rel->free;
    if (overlaps(reads_of(rel->op), outer) || (rel->inputs.size() > 1 && overlaps(rel->inputs[1]->free, outer))) {
      return std::nullopt;
    }
    std::optional<Lifted> input = lift(rel->inputs[0]);
    if (!input) return std::nullopt;
    if (rel->inputs.size() > 1) return Lifted{with_inputs(rel, {input->rel, rel->inputs[1]}), input->conjuncts};
    if (rel->as<Repeat>()) return Lifted{make(rel->op, input->rel->cols, {input->rel}), input->conjuncts};
    return lift_keys(*rel, *input);
  }

  std::optional<Lifted> lift_block(const Rel& rel) {
    const auto& block = std::get<Block>(rel.op);
    if (overlaps(columns_of(block.outputs), rel.free)) return std::nullopt;
    Lifted result;
    Block kept{{}, block.outputs};
    Rels inputs;
    for (const RelPtr& input : rel.inputs) {
      const std::optional<Lifted> lifted = lift(input);
      if (!lifted) return std::nullopt;
      inputs.push_back(lifted->rel);
      result.conjuncts.insert(result.conjuncts.end(), lifted->conjuncts.begin(), lifted->conjuncts.end());
    }
    for (const Expr& conjunct : block.conjuncts) {
      (overlaps(conjunct.columns(), rel.free) ? result.conjuncts : kept.conjuncts).push_back(conjunct);
    }
    Cols cols = rel.cols;
    for (const Col col : columns_of(result.conjuncts)) {
      if (rel.free.contains(col) || set_of(cols).contains(col)) continue;
      cols.push_back(col);
      kept.outputs.push_back(builder_.ref(col));
    }
    result.rel = make(std::move(kept), std::move(cols), std::move(inputs));
    return result;
  }

  // Pulls conditions up through a Reduce, a Limit or a Window. Of those that read the subquery's rows only an equality
  // can pass, and its inner operand becomes a key: `WHERE b.k = a.k ... LIMIT 2` becomes the first 2 rows of each b.k.
  std::optional<Lifted> lift_keys(const Rel& rel, Lifted input) {
    Op op = rel.op;
    auto* reduce = std::get_if<Reduce>(&op);
    if (reduce && reduce->scalar) return std::nullopt;
    // The subquery will also be evaluated for keys that no outer row has, and must not raise an error for those.
    if (const auto* block = input.rel->as<Block>()) {
      if (std::any_of(block->outputs.begin(), block->outputs.end(), [](const Expr& e) { return e.partial; })) {
        return std::nullopt;
      }
    }
    Keys& keys = reduce ? reduce->keys : rel.as<Limit>() ? std::get<Limit>(op).keys : std::get<Window>(op).keys;
    const ColSet inner = set_of(input.rel->cols);
    Cols cols = rel.cols;
    Lifted result;
    for (const Expr& conjunct : input.conjuncts) {
      if (!overlaps(conjunct.columns(), inner)) {
        result.conjuncts.push_back(conjunct);
        continue;
      }
      if (!conjunct.equality) return std::nullopt;
      const Equality& equality = *conjunct.equality;
      const bool on_left = overlaps(equality.left.columns(), inner);
      const Expr& own = on_left ? equality.left : equality.right;
      const Expr& other = on_left ? equality.right : equality.left;
      if (!(on_left ? equality.groups_left : equality.groups_right) || !within(own.columns(), inner) ||
          overlaps(other.columns(), inner)) {
        return std::nullopt;
      }
      const Col key = builder_.compute(input.rel, own);
      const Col out = reduce ? builder_.copy(key) : key;
      keys.insert(keys.begin(), Key{key});
      if (!set_of(cols).contains(out)) cols.insert(cols.begin(), out);
      const Expr column = builder_.ref(out);
      result.conjuncts.push_back(equality.with(on_left ? column : other, on_left ? other : column));
    }
    result.rel = make(std::move(op), std::move(cols), {input.rel});
    return result;
  }

  Builder& builder_;
  Shaping shaping_;
  std::map<RelPtr, RelPtr> done_;
};

}  // namespace

RelPtr fill_empty_groups(const RelPtr& joined, const Cols& passed, const Rel& scalar, const Cols& values, Col present,
                         const Builder& builder) {
  Block block{{}, builder.refs(passed)};
  const auto& aggregates = std::get<Reduce>(scalar.op).aggregates;
  for (size_t i = 0; i < aggregates.size(); ++i) {
    const Aggregate& aggregate = aggregates[i];
    const Expr value = builder.ref(values[i]);
    if (aggregate.empty.empty()) {
      block.outputs.push_back(value);
    } else if (aggregate.kind == Aggregate::Kind::kHolistic) {
      block.outputs.push_back(choose(builder.ref(present) + " IS NOT NULL", value, aggregate.empty));
    } else {
      block.outputs.push_back(("COALESCE(" + value + ", " + aggregate.empty + ")").typed(value.type));
    }
  }
  return make(std::move(block), concat(passed, scalar.cols), {joined});
}

RelPtr decorrelate(const RelPtr& root, Builder& builder, Shaping shaping) {
  return Decorrelator(builder, shaping).run(root);
}

}  // namespace ivm::optimize
