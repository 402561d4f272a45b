#include "optimize/sink_lookups.hpp"

#include <algorithm>

#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;
namespace {

const Expr& output_for(const Rel& block, Col col) { return block.as<Block>()->outputs[position(block.cols, col)]; }

// The inputs of the inner join that the conditions equate with a result of the lookup join.
std::set<size_t> keyed_by_result(const Exprs& conjuncts, const Rel& lookup) {
  const Rel& inner = *lookup.inputs[0];
  std::set<size_t> result;
  const auto consider = [&](const Expr& found, const Expr& other) {
    if (found.columns().empty() || !within(found.columns(), set_of(pick_of(lookup)->shown)) ||
        !set_of(inner.cols).contains(other.as_column()))
      return;
    if (const auto input = input_of(inner, output_for(inner, other.as_column()))) result.insert(*input);
  };
  for (const Expr& conjunct : conjuncts) {
    if (!conjunct.equality) continue;
    consider(conjunct.equality->left, conjunct.equality->right);
    consider(conjunct.equality->right, conjunct.equality->left);
  }
  return result;
}

// Whether the conditions use the column only as a key, so that an equal value would serve as well.
bool is_only_key(const Exprs& conjuncts, Col col) {
  return std::ranges::all_of(conjuncts, [&](const Expr& conjunct) {
    const Equality* equality = conjunct.equality.get();
    return !conjunct.columns().contains(col) ||
           (equality != nullptr && ((equality->left.as_column() == col && equality->groups_left) ||
                                    (equality->right.as_column() == col && equality->groups_right)));
  });
}

// What the lookup join may read instead of a column of the inner join, from just one input of that.
std::optional<Expr> value_from(const Rel& lookup, Col col, size_t input) {
  const Rel& inner = *lookup.inputs[0];
  const Expr& value = output_for(inner, col);
  if (input_of(inner, value) == input) return value.fragile ? std::nullopt : std::optional(value);
  if (value.as_column() == 0 || !is_only_key(conjuncts_of(lookup), col)) return std::nullopt;
  for (const Expr& conjunct : conjuncts_of(inner)) {
    const Equality* equality = conjunct.equality.get();
    if (equality == nullptr || !equality->groups_left || !equality->groups_right ||
        equality->left.type != equality->right.type)
      continue;
    const bool is_left = equality->left.as_column() == value.as_column();
    if (!is_left && equality->right.as_column() != value.as_column()) continue;
    const Expr& other = is_left ? equality->right : equality->left;
    if (other.as_column() != 0 && input_of(inner, other) == input) return other;
  }
  return std::nullopt;
}

// The same rows as `lookup`, with the lookup join on the given input of its inner join. Null if it needs others too.
RelPtr sunk_to(const Rel& lookup, size_t input, Builder& builder) {
  const Rel& inner = *lookup.inputs[0];
  const RelPtr& right = lookup.inputs[1];
  LeftJoin op = *lookup.as<LeftJoin>();
  RelPtr left = inner.inputs[input];
  std::map<Col, Expr> renamed;
  for (const Col col : columns_of(op.conjuncts)) {
    if (!set_of(inner.cols).contains(col)) continue;
    const std::optional<Expr> value = value_from(lookup, col, input);
    if (!value) return nullptr;
    renamed[col] = builder.ref(builder.compute(left, *value));
  }
  // The conditions would be evaluated for rows that the inner join rejects.
  if (std::ranges::any_of(op.conjuncts, &Expr::fragile)) return nullptr;
  op.conjuncts = substitute(op.conjuncts, renamed);
  if (Pick& pick = op.pick.value(); pick.bound != 0) pick.bound = renamed.at(pick.bound).as_column();
  Rels inputs = inner.inputs;
  inputs[input] = make(std::move(op), concat(left->cols, right->cols), {left, right});
  Block block = *inner.as<Block>();
  for (const Col col : right->cols) block.outputs.push_back(builder.ref(col));
  return make(std::move(block), lookup.cols, std::move(inputs));
}

RelPtr sunk(const RelPtr& lookup, const Exprs& conjuncts, Builder& builder) {
  if (pick_of(*lookup) == nullptr) return lookup;
  const Rel& inner = *lookup->inputs[0];
  if (!inner.as<Block>() || inner.as<Block>()->fenced || inner.inputs.size() < 2) return lookup;
  const std::set<size_t> keyed = keyed_by_result(conjuncts, *lookup);
  for (size_t input = 0; input < inner.inputs.size() && !keyed.empty(); ++input) {
    if (keyed.contains(input)) continue;
    if (RelPtr result = sunk_to(*lookup, input, builder)) return result;
  }
  return lookup;
}

}  // namespace

RelPtr sink_lookup_joins(const RelPtr& root, Builder& builder) {
  const RelPtr result = transform(root, [&](const RelPtr& rel) {
    const auto* block = rel->as<Block>();
    if (block == nullptr) return rel;
    Rels inputs;
    for (const RelPtr& input : rel->inputs) inputs.push_back(sunk(input, block->conjuncts, builder));
    return with_inputs(rel, std::move(inputs));
  });
  return result == root ? root : prune(simplify(result, builder, Shaping::kBounded));
}

}  // namespace ivm::optimize
