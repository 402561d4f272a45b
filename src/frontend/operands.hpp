// Lets the server print an expression whose operands are values of the algebra.
//
// Each such operand is replaced by a parameter, so that `t.x + sum(t.y)` is printed as `($1 + $2)`. fill() then puts
// the values in the place of the parameters, which gives `(c3 + c7)`.
#pragma once

#include "algebra/expr.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

class Operands {
 public:
  // Returns the parameter that takes the place of `original`.
  Node* add(Node* original, algebra::Expr value);
  size_t size() const { return values_.size(); }
  algebra::ColSet columns_from(size_t first) const;

  // Keeps each value's collation explicit if the original's was, and implicit if not. An explicit collation, from a
  // COLLATE clause, overrides the implicit one of a column. The difference would otherwise be lost when an expression
  // becomes a column, or when a subquery's column is replaced by its expression.
  void keep_collations();
  // The printed expression with the values in it. With `marked`, each gets the marks of a carried expression's
  // argument.
  algebra::Expr fill(const std::string& text, bool marked);
  // An SQL/JSON node holds an operand twice, but prints it once. This gives the unprinted copy the parameter number of
  // the printed one. Call it after fill().
  void share_unprinted() const;

 private:
  algebra::Exprs values_;
  std::vector<std::pair<Node*, Param*>> places_;
  std::set<size_t> printed_;
};

}  // namespace ivm::frontend
