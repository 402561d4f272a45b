// The outermost operation of an expression, for the few kinds from which the planner can tell how to look rows up.
#pragma once

#include <array>

#include "algebra/expr.hpp"

namespace ivm::algebra {

// The indexes other than B-trees that can serve a condition on one of its operands.
struct IndexSupport {
  std::string method;           // of the best one, such as "gist"
  std::string operator_class;   // as SQL; empty if it is the type's default
  std::set<uint32_t> families;  // the operator families of all of them
  bool always_fits = false;     // no value is too long for an entry
  // An extension supplies it for a built-in operator. What a view stores must not depend on whether that is installed.
  bool borrowed = false;
};

struct Form {
  enum class Kind {
    kAnd,
    kOr,
    kIsNull,
    // These four are tests. They are not true if an operand is NULL.
    kLess,     // the first operand is less than the second, or perhaps equal
    kElement,  // the first operand = ANY (the second)
    kWithin,   // the first operand is in a built-in range
    kIndexed,  // any other test that an index can serve
    // These are for operands that have a Scale.
    kSum,
    kDifference,
    kAbsolute,
    kWidening,  // a cast that keeps the value, up to rounding or the time zone
    kEpoch,
  };
  // How to find the rows for which a test holds, by one of its first two operands.
  struct Side {
    bool by_btree = false;
    std::shared_ptr<const IndexSupport> support = {};
    Expr implied = {};  // over slots: what `support` serves, if it cannot serve the test itself
  };

  // The column that stands for an operand in `shape` and `implied`.
  static Col slot(size_t operand) { return 2'000'000'000 + static_cast<Col>(operand); }
  // `pattern` with the operands in their slots.
  Expr filled(const Expr& pattern) const;
  bool is_test() const { return !shape.empty(); }

  Kind kind;
  Exprs operands;
  Expr shape = {};  // a test's SQL, over slots
  std::array<Side, 2> sides = {};
};

// The expression's form if it is of this kind, or else null.
const Form* form_of(const Expr& expr, Form::Kind kind);
// `AND` or `OR` of the operands, or `IS NULL` of the one, with its form.
Expr logical(Form::Kind kind, const Exprs& operands);
// The conditions, with each AND replaced by its operands.
Exprs flattened(const Exprs& conjuncts);

// The operands of an equality, a comparison or a test. Any other condition has none.
Exprs operands_of(const Expr& condition);
// The same condition on other operands.
Expr with_operands(const Expr& condition, const Exprs& operands);

}  // namespace ivm::algebra
