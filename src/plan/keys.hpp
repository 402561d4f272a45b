// What equalities and unique keys imply.
#pragma once

#include <optional>

#include "algebra/rel.hpp"

namespace ivm::plan {

struct Plan;

// Whether a row can be taken out of the aggregate's state without reading the group again.
inline bool has_inverse(const algebra::Aggregate& aggregate) {
  using Kind = algebra::Aggregate::Kind;
  return aggregate.kind != Kind::kMin && aggregate.kind != Kind::kMax && aggregate.kind != Kind::kHolistic;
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

// Sets `single_match` and `keyed_joins` in every step.
void note_unique_joins(Plan& plan);

// The table's column whose values a column of the plan, given by its name in SQL, repeats. All zeros if there is none.
struct Origin {
  uint32_t table = 0;
  int attribute = 0;
};
Origin origin_of(const Plan& plan, const std::string& column);

// Columns that tell the rows apart for as long as the tables' primary keys hold.
std::optional<algebra::ColSet> presumed_key(const algebra::Rel& rel);

// Few columns that should tell the rows apart, and stay the same when a row is updated; all of them if none are
// known. It trusts primary keys, so it may only guide speed.
algebra::Cols identity_of(const algebra::Rel& rel);

}  // namespace ivm::plan
