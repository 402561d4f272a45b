// The general way to remove a correlation.
//
// The domain is the set of distinct values that the outer rows give to a subquery's free columns. The subquery
// is evaluated for all of them at once, by joining the domain in at its leaves and adding it to every grouping
// above. Each value is named by a token, its binary image, so that NULL matches NULL, 1.0 does not match 1.00,
// and types without equality work.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

class Domain {
 public:
  // A relation whose rows each belong to one value of the domain.
  struct Bound {
    algebra::RelPtr rel;
    algebra::Col token = 0;
    algebra::Cols values;  // the parameters, or none where they were not carried along
  };

  // `outer` has the columns `params`, and their image in `token`.
  Domain(const algebra::RelPtr& outer, algebra::Col token, algebra::Cols params, algebra::Builder& builder);

  // `rel`, whose free columns are the parameters, for every value of the domain. It keeps its columns.
  Bound bind(const algebra::RelPtr& rel);

 private:
  bool correlated(const algebra::Rel& rel) const;
  Bound instance();
  Bound with_values(Bound bound);
  std::map<algebra::Col, algebra::Expr> values_of(const Bound& bound) const;
  algebra::Expr same_value(const Bound& a, const Bound& b) const;
  Bound bind_first_input(const algebra::Rel& rel);

  Bound block(const algebra::Rel& rel);
  Bound left_join(const algebra::Rel& rel);
  Bound branches(const algebra::Rel& rel);
  Bound reduce(const algebra::Rel& rel);
  Bound partitioned(const algebra::Rel& rel);

  algebra::Builder& builder_;
  algebra::Cols params_;
  algebra::RelPtr domain_;
  std::set<int> recursions_;  // those whose rows now carry a token
  std::map<int, std::string> recursion_names_;
  std::map<algebra::RelPtr, Bound> shared_;
};

}  // namespace ivm::optimize
