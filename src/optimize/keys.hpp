// What equalities and unique keys imply.
#pragma once

#include <optional>

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Whether a row can be taken out of the aggregate's state without reading the group again.
inline bool has_inverse(const algebra::Aggregate& aggregate) {
  using Kind = algebra::Aggregate::Kind;
  switch (aggregate.kind) {
    case Kind::kCount:
    case Kind::kExists:
    case Kind::kIntegerSum:
    case Kind::kNumericSum:
    case Kind::kIntervalSum:
    case Kind::kFloatSum:
    case Kind::kComoment:
    case Kind::kBitAnd:
    case Kind::kBitOr:
    case Kind::kBitXor:
    case Kind::kSketch:
    case Kind::kSketchMerge:
      return true;
    case Kind::kMin:
    case Kind::kMax:
    case Kind::kHolistic:
      break;
  }
  return false;
}

// Operands, each of which reads one input of a join, that the join's conditions make equal.
struct JoinClass {
  struct Member {
    size_t input;
    algebra::Expr operand;
  };
  std::vector<Member> members;
  std::vector<const algebra::Equality*> equalities;
  bool hashable = true;

  const algebra::Expr* operand_of(size_t input) const;
};

const algebra::Exprs& conjuncts_of(const algebra::Rel& join);
// The input of `rel` that has all the columns of `expr`, if there is one.
std::optional<size_t> input_of(const algebra::Rel& rel, const algebra::Expr& expr);
std::vector<JoinClass> join_classes(const algebra::Rel& join);

// Whether no left row of a LeftJoin can match two right rows. It relies on no table constraint.
bool matches_once(const algebra::Rel& left_join);

using Unique = std::optional<algebra::ColSet>;

// Finds unique keys. It remembers them, because there may be exponentially many paths to a node.
class UniqueKeys {
 public:
  Unique of(const algebra::Rel& rel, bool trust_tables);
  bool matches_once(const algebra::Rel& left_join);

 private:
  Unique find(const algebra::Rel& rel, bool trust_tables);
  Unique of_join(const algebra::Rel& rel, bool trust_tables);

  std::map<std::pair<const algebra::Rel*, bool>, Unique> known_;
};

// Columns that tell the rows apart for as long as the tables' primary keys hold.
std::optional<algebra::ColSet> presumed_key(const algebra::Rel& rel);

// Few columns that should tell the rows apart, and stay the same when a row is updated; all of them if none are
// known. It trusts primary keys, so it may only guide speed.
algebra::Cols identity_of(const algebra::Rel& rel);

}  // namespace ivm::optimize
