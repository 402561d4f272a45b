// The subexpressions of one expression whose values the algebra supplies. The server prints a parameter for each.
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

  // Makes each value's collation as strong as its original's. A COLLATE clause wins over a column's collation, so it
  // matters when an expression becomes a column, or a subquery's column is replaced by its expression.
  void keep_collations();
  // The printed expression with the values in it. `marked` is for one that is carried.
  algebra::Expr fill(const std::string& text, bool marked);
  // An SQL/JSON node holds an operand twice, and prints it once. This gives both the number that fill() has seen.
  void share_unprinted() const;

 private:
  algebra::Exprs values_;
  std::vector<std::pair<Node*, Param*>> places_;
  std::set<size_t> printed_;
};

}  // namespace ivm::frontend
