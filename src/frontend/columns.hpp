// Appends many computed columns to a relation with one Block. A Block for each would list all the earlier columns
// again, which is quadratic.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::frontend {

class NewColumns {
 public:
  NewColumns(algebra::Builder& builder, algebra::RelPtr& rel) : builder_(builder), rel_(rel) {}

  // Like Builder::compute, but the relation gets the column only at flush(). The value may read columns added before
  // it.
  algebra::Col add(const algebra::Expr& value);
  // Call it before anything else reads or changes the relation.
  void flush();

 private:
  algebra::Builder& builder_;
  algebra::RelPtr& rel_;
  std::map<algebra::Col, algebra::Expr> pending_;
};

}  // namespace ivm::frontend
