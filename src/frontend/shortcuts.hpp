// Finds the shortcut of a holistic aggregate, if it has one: see algebra/shortcut.hpp.
#pragma once

#include "algebra/shortcut.hpp"
#include "frontend/scope.hpp"

namespace ivm::frontend {

// An expression that uses only the first elements of the list that an aggregate builds.
struct Prefix {
  const Aggref* call = nullptr;  // null if the expression is not of that kind
  int count = 0;
  bool skips_nulls = false;
};
Prefix prefix_taken_by(Node* expression);

// An aggregate call whose arguments have been computed.
struct PreparedCall {
  const Aggref& call;
  Cols args;  // parallel to call.args; 0 for a constant
  Col filter;
  Prefix prefix;
  std::function<algebra::Order(const Ordering&)> sort_keys;
};

// Null if it has none, or if the view does without the rule.
std::shared_ptr<const algebra::Shortcut> find_shortcut(Context& context, const PreparedCall& prepared);

// user_aggregates.cpp
// Whether the call may get a Fold, which needs all its arguments as columns.
bool may_fold(const algebra::Builder& builder, const Aggref& call);
std::optional<algebra::Fold> fold_of(Context& context, const PreparedCall& prepared);

// An aggregate that just returns the value of its first or its last row.
struct Pick {
  bool last, skips_nulls;
};
std::optional<Pick> pick_of(const Aggref& call);

}  // namespace ivm::frontend
