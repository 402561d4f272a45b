// Tests whether a recursive term is linear, and passes extra columns up through one that is.
#include "optimize/recursion.hpp"

#include <algorithm>

namespace ivm::optimize {
using namespace algebra;

bool linear(const Rel& rel, int id) {
  if (rel.selves != std::set<int>{id}) return false;
  if (rel.as<Self>()) return true;
  const auto readers =
      std::count_if(rel.inputs.begin(), rel.inputs.end(), [](const RelPtr& input) { return !input->selves.empty(); });
  if (readers != 1) return false;
  if (rel.as<Block>()) {
    return std::any_of(rel.inputs.begin(), rel.inputs.end(), [&](const RelPtr& input) { return linear(*input, id); });
  }
  const bool alias = rel.as<Union>() && rel.inputs.size() == 1;
  return (rel.as<LeftJoin>() || rel.as<Apply>() || alias) && linear(*rel.inputs[0], id);
}

RelPtr carry_from_self(const RelPtr& rel, Col col, const Builder& builder) {
  if (rel->selves.empty()) return rel;
  Rels inputs;
  for (const RelPtr& input : rel->inputs) inputs.push_back(carry_from_self(input, col, builder));
  if (rel->as<LeftJoin>() || rel->as<Apply>()) return with_inputs(rel, std::move(inputs));
  Op op = rel->op;
  if (auto* block = std::get_if<Block>(&op)) block->outputs.push_back(builder.ref(col));
  if (auto* alias = std::get_if<Union>(&op)) alias->sources[0].push_back(col);
  return make(std::move(op), concat(rel->cols, {col}), std::move(inputs));
}

RelPtr add_ranks(const RelPtr& root, Builder& builder) {
  return transform(root, [&](const RelPtr& rel) {
    if (!rel->as<Fixpoint>() || rel->constant()) return rel;
    Fixpoint op = std::get<Fixpoint>(rel->op);
    const Col rank = builder.add(bigint());
    op.sources[1].push_back(rank);
    return make(std::move(op), rel->cols, {rel->inputs[0], carry_from_self(rel->inputs[1], rank, builder)});
  });
}

}  // namespace ivm::optimize
