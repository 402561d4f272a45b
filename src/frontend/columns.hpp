// Appends many columns to a relation in one step. A step for each would repeat all the columns before it.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::frontend {

class NewColumns {
 public:
  NewColumns(algebra::Builder& builder, algebra::RelPtr& rel) : builder_(builder), rel_(rel) {}

  // As Builder::compute, but the relation has the column only after flush(). A value may read earlier ones.
  algebra::Col add(const algebra::Expr& value);
  // Call it before anything else reads or changes the relation.
  void flush();

 private:
  algebra::Builder& builder_;
  algebra::RelPtr& rel_;
  std::map<algebra::Col, algebra::Expr> pending_;
};

}  // namespace ivm::frontend
