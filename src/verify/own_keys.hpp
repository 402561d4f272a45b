// Tells the sort keys that a view's query names from those that its plan inherits.
//
// The plan sorts by the keys of the construct's own ORDER BY, and then by an inherited order (frontend/order.hpp). The
// view must follow them all. A run of the query is bound only by the former, because the server may sort the rows
// again.
//
// The plan does not record where its own keys end, or which construct of the query a step comes from. So the number is
// that of the construct of the same kind which has the fewest. Too low a number only leaves more of the order open.
#pragma once

#include "catalog/view.hpp"

namespace ivm::verify {

class OwnKeys {
 public:
  explicit OwnKeys(const catalog::View& view);

  // Each returns the first keys of an order of the plan. `grouped` says that the aggregate has GROUP BY.
  algebra::Order of_aggregate(algebra::Order order, Oid function, bool grouped) const;
  algebra::Order of_window(algebra::Order order) const;
  algebra::Order of_limit(algebra::Order order) const;

 private:
  void visit(Node* tree);
  void note_aggregate(Oid function, size_t keys);

  // Whether the plan has inherited keys, apart from those that an aggregate takes straight from a sorted subquery.
  bool inherits_;
  size_t sorted_subqueries_ = 0;
  std::map<Oid, size_t> aggregates_;
  size_t window_ = SIZE_MAX, limit_ = SIZE_MAX, first_elements_ = SIZE_MAX;
};

}  // namespace ivm::verify
