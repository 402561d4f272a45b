// Derives facts from join conditions and unique keys: which operands are equal, and which columns identify a row.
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
    case Kind::kSole:
      return true;
    case Kind::kMin:
    case Kind::kMax:
    case Kind::kPercentile:
    case Kind::kFold:
    case Kind::kPartialFold:
    case Kind::kHolistic:
      break;
  }
  return false;
}

// Whether the aggregate is found again by evaluating its call over the group's rows. The others that have no inverse
// are completed: see operators/completion.hpp.
inline bool is_rescanned(const algebra::Aggregate& aggregate) {
  using Kind = algebra::Aggregate::Kind;
  return aggregate.kind == Kind::kMin || aggregate.kind == Kind::kMax || aggregate.kind == Kind::kHolistic;
}

// Whether every change to a group makes the aggregate read all its rows.
inline bool needs_whole_group(const algebra::Aggregate& aggregate) {
  return aggregate.kind == algebra::Aggregate::Kind::kHolistic && !aggregate.shortcut && aggregate.filter == 0;
}

// Whether the node is a Reduce that merges the branches of a split one: see optimize/aggregates.hpp.
inline bool merges_branches(const algebra::Rel& rel) {
  const auto* reduce = rel.as<algebra::Reduce>();
  return reduce && !reduce->aggregates.empty() && reduce->aggregates[0].kind == algebra::Aggregate::Kind::kSole;
}

// An equivalence class: the operands that a join's conditions make equal, each of which reads one input. For example,
// `a.k = b.k AND b.k = c.k` gives the class {a.k, b.k, c.k}.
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
// The same for other conditions on the join's inputs. The classes point into those.
std::vector<JoinClass> join_classes(const algebra::Rel& join, const algebra::Exprs& conjuncts);
// The inputs, and those that share a class with one of them.
std::set<size_t> with_neighbours(const std::set<size_t>& inputs, const std::vector<JoinClass>& classes);
// The inputs, and all those that a chain of classes links to them.
std::set<size_t> linked_inputs(std::set<size_t> inputs, const std::vector<JoinClass>& classes);
// The sources, and the inputs that such a chain links to them without passing through `target`.
std::set<size_t> joined_before(size_t target, const std::set<size_t>& sources, std::vector<JoinClass> classes);

// Whether no left row of a LeftJoin can match two right rows. It relies on no table constraint.
bool matches_once(const algebra::Rel& left_join);

// The columns of a unique key, if one is known.
using Unique = std::optional<algebra::ColSet>;

// Whether a key may rest on the tables' primary keys. Those may be deferred, or not cover inheritance children.
enum class PrimaryKeys { kIgnored, kTrusted };

// Finds unique keys. It remembers them, because there may be exponentially many paths to a node.
class UniqueKeys {
 public:
  Unique of(const algebra::Rel& rel, PrimaryKeys primary_keys);
  bool matches_once(const algebra::Rel& left_join);

 private:
  Unique find(const algebra::Rel& rel, PrimaryKeys primary_keys);
  Unique of_join(const algebra::Rel& rel, PrimaryKeys primary_keys);

  std::map<std::pair<const algebra::Rel*, PrimaryKeys>, Unique> known_;
};

// Columns that tell the rows apart for as long as the tables' primary keys hold.
std::optional<algebra::ColSet> presumed_key(const algebra::Rel& rel);

// A few columns that should tell the rows apart, and stay the same when a row is updated, or all the columns if no key
// is known. This trusts primary keys, so only speed may depend on it, and never correctness.
algebra::Cols identity_of(const algebra::Rel& rel);

}  // namespace ivm::optimize
