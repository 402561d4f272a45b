#include "optimize/outer_joins.hpp"

#include <algorithm>

#include "algebra/form.hpp"
#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

bool is_plain_outer_join(const Rel& rel) { return rel.as<LeftJoin>() && pick_of(rel) == nullptr && !rel.constant(); }

bool rejects_null(const Exprs& conjuncts, Col col) {
  return std::ranges::any_of(conjuncts, [&](const Expr& conjunct) {
    return std::ranges::any_of(operands_of(conjunct), [&](const Expr& operand) { return operand.as_column() == col; });
  });
}

bool is_never_null(const Rel& rel, Col col) {
  if (const auto* scan = rel.as<Scan>())
    return (scan->table->enforces_key || scan->table->only) &&
           std::ranges::count(scan->table->key, scan->attributes[position(rel.cols, col)].number) > 0;
  const auto* block = rel.as<Block>();
  if (block == nullptr) return false;
  const Expr& own = block->outputs[position(rel.cols, col)];
  const std::optional<size_t> input = own.as_column() != 0 ? input_of(rel, own) : std::nullopt;
  return input &&
         (rejects_null(block->conjuncts, own.as_column()) || is_never_null(*rel.inputs[*input], own.as_column()));
}

// Whether the condition holds for the padded rows of the join, and for no other.
bool wants_padded_rows(const Expr& condition, const Rel& join) {
  const Form* test = form_of(condition, Form::Kind::kIsNull);
  const Col col = test != nullptr ? test->operands[0].as_column() : 0;
  const Rel& right = *join.inputs[1];
  return set_of(right.cols).contains(col) && (rejects_null(conjuncts_of(join), col) || is_never_null(right, col));
}

RelPtr unmatched_rows(const Rel& join, Builder& builder) {
  const RelPtr &left = join.inputs[0], &right = join.inputs[1];
  const RelPtr any = builder.reduce(builder.filter(right, conjuncts_of(join)),
                                    {.keys = {}, .aggregates = {builder.exists(0)}, .scalar = true});
  Block block{{("(NOT " + builder.ref(any->cols[0]) + ")").typed(boolean())}, builder.refs(left->cols)};
  for (const Col col : right->cols) block.outputs.push_back(null_of(builder.type(col)));
  return make(std::move(block), join.cols, {Builder::apply(left, any)});
}

// Whether the condition equates a right column of the join with a value from elsewhere.
bool is_key_of_matches(const Expr& condition, const Rel& join) {
  const ColSet right = set_of(join.inputs[1]->cols);
  const auto fits = [&](const Expr& own, const Expr& other) {
    return right.contains(own.as_column()) && !other.columns().empty() && !overlaps(other.columns(), right) &&
           !other.fragile;
  };
  const Equality* equality = condition.equality.get();
  return equality != nullptr && (fits(equality->left, equality->right) || fits(equality->right, equality->left));
}

// Whether the condition compares a value of the join's one match with a value from elsewhere, and fails for a padded
// row. That is a keyed threshold.
bool is_bound_of_matches(const Expr& condition, const Rel& join) {
  const ColSet right = set_of(join.inputs[1]->cols);
  const auto fits = [&](const Expr& own, const Expr& other) {
    return within(own.columns(), right) && !own.nulling_columns().empty() && !other.columns().empty() &&
           !overlaps(other.columns(), right);
  };
  const Comparison* comparison = condition.as_comparison();
  return comparison != nullptr &&
         (fits(comparison->left, comparison->right) || fits(comparison->right, comparison->left)) && matches_once(join);
}

bool drops_matches(const Block& filter, const Rel& join) {
  return std::ranges::any_of(filter.conjuncts, [&](const Expr& own) { return wants_padded_rows(own, join); });
}

// An inner join may evaluate a condition for rows that match nothing, so that must not be able to fail.
bool drops_padding(const Block& filter, const Rel& join) {
  const auto any = [&](auto test) {
    return std::ranges::any_of(filter.conjuncts, [&](const Expr& own) { return test(own, join); });
  };
  return any(is_key_of_matches) || (any(is_bound_of_matches) && std::ranges::none_of(filter.conjuncts, &Expr::fragile));
}

RelPtr matched_rows(const Rel& join, Builder& builder) { return builder.product(join.inputs, conjuncts_of(join)); }

// Replaces each outer join that passes the test, together with the Block above it.
RelPtr replace_outer_joins(RelPtr root, Builder& builder, bool (*applies)(const Block&, const Rel&),
                           RelPtr (*replacement)(const Rel&, Builder&)) {
  const auto rewrite = [&](const RelPtr& rel) {
    const auto* block = rel->as<Block>();
    if (block == nullptr || !rel->selves.empty()) return rel;
    Rels inputs = rel->inputs;
    for (RelPtr& input : inputs) {
      if (is_plain_outer_join(*input) && applies(*block, *input)) input = replacement(*input, builder);
    }
    return with_inputs(rel, std::move(inputs));
  };
  // Each round may bring the next join of a chain beneath its filter.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds && builder.uses(CostRule::kSimplerJoins); ++round) {
    const RelPtr result = transform(root, rewrite);
    if (result == root) break;
    root = prune(simplify(result, builder, Shaping::kBounded));
  }
  return root;
}

}  // namespace

RelPtr find_anti_joins(const RelPtr& root, Builder& builder) {
  return replace_outer_joins(root, builder, drops_matches, unmatched_rows);
}

RelPtr find_inner_joins(const RelPtr& root, Builder& builder) {
  return replace_outer_joins(root, builder, drops_padding, matched_rows);
}

}  // namespace ivm::optimize
