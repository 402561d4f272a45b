// Finds the conditions of a join, other than its equalities, by which an index can find the rows of an input.
#pragma once

#include "algebra/form.hpp"
#include "optimize/keys.hpp"

namespace ivm::optimize {

// A way to look up the rows of one input for a row of others.
struct Seek {
  // The most selective first.
  enum class Kind {
    kElement,   // the subject equals an element of an array
    kBand,      // it lies between two bounds
    kIndexed,   // `support` serves a test of it
    kHalfLine,  // it has one bound
    kBorrowed,  // as kIndexed, but see IndexSupport::borrowed
    // It is a column, and an equality has it in a sum. The equality is the key, but an index on the column will do.
    kShiftedKey,
  };
  Kind kind = Kind::kBand;
  size_t target = 0;
  std::set<size_t> sources = {};
  algebra::Expr subject = {};  // over the target
  std::shared_ptr<const algebra::IndexSupport> support = {};
  algebra::Exprs conditions = {};  // the join's own, which the index serves as they are
  algebra::Exprs implied = {};     // those that a query must add for the index
  bool beside_key = false;         // equalities link the target to a source, perhaps through other inputs
  bool is_lower = false;           // the bound of a half-line is below the subject
  bool is_span = false;            // the subject is a range that is made of two operands: see optimize/bounds.hpp

  bool is_range() const { return kind == Kind::kBand || kind == Kind::kHalfLine; }
};
using Seeks = std::vector<Seek>;

// The seeks in some of a join's conditions.
Seeks seeks_of(const algebra::Rel& join, const algebra::Exprs& conjuncts, const std::vector<JoinClass>& classes);

// The seeks by which to find rows of `target` from those of the `known` inputs. Those without `support` are columns of
// one B-tree, after the keys. There are two if a pair of columns is an interval.
std::vector<const Seek*> best_seeks(const Seeks& seeks, size_t target, const std::set<size_t>& known);

// Whether the query itself limits the number of the node's rows, so that they need no index.
bool has_few_rows(const algebra::Rel& rel);
// The inputs whose columns the expression reads.
std::set<size_t> inputs_read_by(const algebra::Rel& join, const algebra::Expr& expr);
// Whether a part of the expression that reads several inputs may raise an error.
bool raises_across_inputs(const algebra::Rel& join, const algebra::Expr& expr);

}  // namespace ivm::optimize
