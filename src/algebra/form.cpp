#include "algebra/form.hpp"

namespace ivm::algebra {

Expr Form::filled(const Expr& pattern) const {
  std::map<Col, Expr> values;
  for (size_t i = 0; i < operands.size(); ++i) values[slot(i)] = operands[i];
  return pattern.substitute(values);
}

const Form* form_of(const Expr& expr, Form::Kind kind) {
  return expr.form && expr.form->kind == kind ? expr.form.get() : nullptr;
}

Expr logical(Form::Kind kind, const Exprs& operands) {
  // IS NULL would also accept a row value whose fields are all NULL.
  Expr result = "(" + join(operands, kind == Form::Kind::kAnd ? ") AND (" : ") OR (") +
                (kind == Form::Kind::kIsNull ? ") IS NOT DISTINCT FROM NULL" : ")");
  result.type = boolean();
  result.form = std::make_shared<const Form>(Form{kind, operands});
  return result;
}

Exprs flattened(const Exprs& conjuncts) {
  Exprs result;
  for (const Expr& conjunct : conjuncts) {
    const Form* all = form_of(conjunct, Form::Kind::kAnd);
    const Exprs parts = all != nullptr ? flattened(all->operands) : Exprs{conjunct};
    result.insert(result.end(), parts.begin(), parts.end());
  }
  return result;
}

Exprs operands_of(const Expr& condition) {
  const Comparison* comparison = condition.equality ? condition.equality.get() : condition.as_comparison();
  if (comparison != nullptr) return {comparison->left, comparison->right};
  return condition.form && condition.form->is_test() ? condition.form->operands : Exprs();
}

Expr with_operands(const Expr& condition, const Exprs& operands) {
  if (condition.equality) return condition.equality->with(operands[0], operands[1]);
  if (const Comparison* comparison = condition.as_comparison()) return comparison->with(operands[0], operands[1]);
  Form form = *condition.form;
  form.operands = operands;
  Expr result = form.filled(form.shape);
  result.form = std::make_shared<const Form>(std::move(form));
  return result;
}

}  // namespace ivm::algebra
