// Computes the operands of a join's equalities in the join's inputs.
#include "optimize/operands.hpp"

#include "optimize/keys.hpp"

namespace ivm::optimize {
using namespace algebra;

RelPtr compute_operands(const RelPtr& root, Builder& builder) {
  return transform(root, [&](const RelPtr& rel) {
    if (rel->constant() || rel->inputs.size() < 2 || !(rel->as<Block>() || rel->as<LeftJoin>())) return rel;
    Op op = rel->op;
    Rels inputs = rel->inputs;
    for (Expr& conjunct : rel->as<Block>() ? std::get<Block>(op).conjuncts : std::get<LeftJoin>(op).conjuncts) {
      const auto equality = conjunct.equality;
      const auto left = equality ? input_of(*rel, equality->left) : std::nullopt;
      const auto right = equality ? input_of(*rel, equality->right) : std::nullopt;
      if (!left || !right || left == right) continue;
      // An operand over a table stays as it is, since the table can have an index on the expression. So does one that
      // may raise an error, since it must not be evaluated for rows that the join's filters reject.
      const auto column = [&](const Expr& operand, size_t input) {
        const Rel& own = *rel->inputs[input];
        const bool stays = operand.as_column() != 0 || operand.partial || operand.type == bytes() || own.as<Scan>() ||
                           own.constant() || !own.selves.empty();
        // But no index on a table can hold `at::date`, which time passing would then have to scan for.
        const bool for_clock = rel->inputs[input == left ? *right : *left]->has_clock && operand.stable &&
                               !operand.fragile && !own.constant() && own.selves.empty();
        return stays && !for_clock ? operand : builder.ref(builder.compute(inputs[input], operand));
      };
      const Expr first = column(equality->left, *left), second = column(equality->right, *right);
      if (first.sql() != equality->left.sql() || second.sql() != equality->right.sql())
        conjunct = equality->with(first, second);
    }
    if (inputs == rel->inputs) return rel;
    Cols cols = rel->as<Block>() ? rel->cols : columns_of(inputs);
    return make(std::move(op), std::move(cols), std::move(inputs));
  });
}

}  // namespace ivm::optimize
