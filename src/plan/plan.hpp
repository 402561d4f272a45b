// A view's maintenance, as data: the steps in order, what each stores, and which writers wait for which.
#pragma once

#include <optional>

#include "algebra/rel.hpp"
#include "plan/strategy.hpp"

namespace ivm::plan {

// Stands for the step of an input that never changes.
inline constexpr int kConstant = -1;

inline constexpr size_t kMaxSteps = 2000;

// An index that delta queries probe. On a stored step ivm creates it; on a base table it is advice.
struct Index {
  struct Column {
    algebra::Expr key;      // over the step's columns; always a bare column on a stored step
    bool hashed = false;    // index ivm.key_hash(key), because a value may exceed an index entry
    std::string direction;  // set on the columns that give an order, which follow the equality columns
  };
  std::vector<Column> columns;
  // Sort keys that may exceed an index entry. The index has only the rows in which they are all short, or with
  // `others` only the rest.
  algebra::Cols unbounded;
  bool others = false;
};

// A conflict between changes to two inputs of a step. Changes on opposite sides wait for each other if their
// keys hash alike, or always if there are no keys.
struct Conflict {
  struct Side {
    int input = kConstant;
    std::vector<size_t> keys;  // positions in that input's LockKeys
  };
  Side first, second;
  bool exclusive = false;  // changes on the second side also wait for each other
};

// What the gates hash from each row of an input's delta.
struct LockKeys {
  algebra::Exprs keys;
  algebra::Exprs filters;  // the rows on which the keys may be evaluated
};

// Two inputs of a join, of which one has at most one row for each row of the other. So where that one's delta has a
// key, it also tells what the input held for the key before, and nothing need be looked up.
struct KeyedJoin {
  size_t unique, other;
  algebra::Exprs equalities;
  uint32_t table;  // whose primary key must have held throughout the change; 0 if the query itself is the proof
};

// One operator. It turns the deltas of its inputs into its own.
struct Step {
  algebra::RelPtr rel;
  Strategy strategy = Strategy::kCapture;
  std::vector<int> inputs;  // steps, parallel to rel->inputs
  int recursion = -1;       // the Fixpoint step that runs this one, if it reads Self

  // A stored step has a backing table: because its strategy needs one, or so that the steps above can probe an index.
  bool stored = false;
  std::vector<Index> indexes;

  std::vector<Conflict> conflicts;
  std::vector<LockKeys> lock_keys;  // parallel to inputs

  bool single_match = false;  // a LeftJoin in which no left row can match twice
  std::vector<KeyedJoin> keyed_joins;
};

struct Plan {
  algebra::Builder columns;
  algebra::Shaping shaping = algebra::Shaping::kBounded;
  algebra::RelPtr root;     // the view's rows
  std::vector<Step> steps;  // inputs first; the last is the root, unless that is constant
  // Equalities that reach a hashed index, and so must be written with the hashes too.
  std::set<const algebra::Equality*> hashed;
  algebra::ColSet hashed_keys;  // the same for the keys by which a step reads its input again
  // For a Limit, or an extreme given by its output: the columns of the input that split such a pair of indexes.
  std::map<std::pair<const algebra::Rel*, algebra::Col>, algebra::Cols> split;

  int step_of(const algebra::Rel& rel) const;
  std::map<const algebra::Rel*, int> positions;
};

Plan make_plan(const algebra::RelPtr& definition, algebra::Builder columns,
               algebra::Shaping shaping = algebra::Shaping::kBounded);

// Whether any step may read more than the deltas of its inputs.
bool reads_inputs(const Plan& plan);
// Whether the step has no key to narrow a change by, so that every change makes it read all of its input.
bool recomputes_everything(const Step& step);
// Whether the groups can be built from the subtotals that SQL's own aggregates give.
bool has_subtotals(const algebra::Reduce& reduce);
// Whether the view's rows are made from those of an aggregation with no join in between.
bool shows_aggregates(const Plan& plan);
// The keys of a Reduce, Window or Limit.
const algebra::Keys& keys_of(const algebra::Rel& rel);

}  // namespace ivm::plan
