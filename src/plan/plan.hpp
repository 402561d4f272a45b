// A view's maintenance, as data: the steps in order, what each stores, and which writers wait for which.
#pragma once

#include <optional>

#include "algebra/rel.hpp"
#include "optimize/cuts.hpp"
#include "optimize/thresholds.hpp"
#include "plan/strategy.hpp"

namespace ivm::algebra {
struct IndexSupport;
}
namespace ivm::optimize {
struct JoinBranch;
struct JoinSearch;
struct Seek;
}  // namespace ivm::optimize

namespace ivm::plan {

// Stands for the step of an input that never changes.
inline constexpr int kConstant = -1;

// Stands for the clock in a set of tables.
inline constexpr uint32_t kClockTable = 0;
inline constexpr size_t kMaxSteps = 2000;

// An index by which delta queries look rows up. On a backing table ivm creates it. On a table of the user's it is
// only advice.
struct Index {
  struct Column {
    algebra::Expr key;           // over the step's columns; on a stored step a bare column, or the range between two
    bool hashed = false;         // it holds ivm.key_hash(key), because a value may be too long for an index entry
    std::string direction = {};  // set on the columns that give an order, which follow the equality columns
    bool range = false;          // it is compared with bounds; such columns follow the equality columns too
    std::shared_ptr<const algebra::IndexSupport> support = {};  // set if the index is no B-tree; it has one column
  };
  std::vector<Column> columns;
  // The sort keys whose values may be too long for an index entry, such as text. A hash would lose their order, so they
  // get two partial indexes. One has the rows in which all these keys are short, in order. The other, which has
  // `others` set, finds the remaining rows, and the query sorts those.
  algebra::Cols unbounded = {};
  bool others = false;
  std::set<size_t> prefixes = {};      // the numbers of its first columns that other lookups need alone
  std::vector<Column> alongside = {};  // the lookup's equalities, if they are in another index
  // On a table of the user's: the conditions that all the rows wanted from it meet. If the lookup takes the first rows
  // that do, the index should hold no others, or it may have to skip any number of them.
  algebra::Exprs filters = {};
  bool takes_first = false;
  // The same holds if a key has many rows, of which few meet these filters. Only advice knows that.
  algebra::Exprs rare_filters = {};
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
  // The second side is the clock, and its keys are the bounds with which those of the first side are compared. The two
  // conflict only if a key of the first lies between an old and a new bound.
  bool by_time_range = false;
};

// The values of each row of an input's delta whose hash picks the key locks to take.
struct LockKeys {
  algebra::Exprs keys;
  algebra::Exprs filters;  // the join's conditions on this input; a computed key might fail on other rows
};

// Two inputs of a join, where each row of `other` matches at most one row of `unique`, as an item matches one order.
// If the delta of `unique` has a key, it also shows which row had that key before. So the rows of `other` with that
// key need no index lookup.
struct KeyedJoin {
  size_t unique, other;
  algebra::Exprs equalities;
  uint32_t table;  // the table whose primary key makes it unique, or 0 if the query does, as by GROUP BY
};

// All that a join and the steps above it can tell about a row of one of its inputs. A row that fails the filters has no
// effect, and two rows that agree in the columns and the values have the same.
struct Observed {
  algebra::Exprs filters;
  std::vector<size_t> columns;  // positions in the input
  algebra::Exprs values;
  bool may_raise = false;  // one of these expressions may, for a row that the query never computes it for
};

// Why the writers of one group of a Reduce must wait for each other. Where several reasons hold, the last one counts.
enum class Queueing {
  kNone,       // they need not: one that finds the group busy can leave its change in escrow (store/escrow.hpp)
  kMayFail,    // an expression over the group's new row may raise an error, which must refuse the write
  kReadAbove,  // a step above must have the group's new row to compute its own change
  kAggregate,  // an aggregate's change depends on its stored value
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
  std::map<size_t, Observed> observed;  // for the inputs of a join that have columns which it does not show as they are
  std::vector<optimize::Threshold> thresholds;
  std::shared_ptr<const optimize::JoinSearch> search;  // for a join that finds rows by more than equalities
  bool probed = false;                                 // a step above looks up some of its rows
  std::optional<Queueing> queueing;                    // for a Reduce
};

// A Reduce whose rows the view shows as they are, with a count(*). Its groups are stored only in the view, and its
// backing table has just those whose state does not follow from what they show: see operators/group_rows.hpp.
struct ShownGroups {
  int step;
  size_t count;                 // the position of count(*) in the step's columns
  std::vector<size_t> sources;  // the position there of each column of the view
};

struct Plan {
  algebra::Builder columns;
  algebra::Shaping shaping = algebra::Shaping::kBounded;
  algebra::RelPtr root;     // the view's rows
  algebra::RelPtr unsplit;  // the same before any partial aggregates were added; null if it may have none
  std::vector<Step> steps;  // inputs first; the last is the root, unless that is constant
  // The join equalities that are answered by an index on a hash. A query must compare the hashes too, or the server
  // cannot use that index.
  std::set<const algebra::Equality*> hashed;
  algebra::ColSet hashed_keys;  // the same for the keys by which a step reads its input again
  // The queries that read their first rows from two partial indexes (see Index::unbounded), each with the sort columns
  // of its input that may be long. A Limit is entered as (its node, 0), and a min or max as (its Reduce, its column).
  std::map<std::pair<const algebra::Rel*, algebra::Col>, algebra::Cols> split;
  std::set<const optimize::Seek*> split_seeks;  // the seeks that two such indexes answer

  int clock = kConstant;  // the step of the Clock, if there is one
  std::optional<ShownGroups> shown_groups;

  // A node's position in `steps`, or kConstant.
  int step_of(const algebra::Rel& rel) const;
  bool shows_groups_of(int step) const { return shown_groups && shown_groups->step == step; }
  std::map<const algebra::Rel*, int> positions;
};

// `cuts` says where it keeps partial aggregates: see optimize/partial_aggregates.hpp.
Plan make_plan(const algebra::RelPtr& definition, algebra::Builder columns,
               algebra::Shaping shaping = algebra::Shaping::kBounded, const optimize::ChosenCuts& cuts = {});

// Whether any step may read more than the deltas of its inputs.
bool reads_inputs(const Plan& plan);
// Whether the step has no key to narrow a change by, so that every change makes it read all of its input.
bool recomputes_everything(const Step& step);
// Whether a rebuild can have the server aggregate the input, and make the groups' state from those subtotals instead of
// from every row.
bool has_subtotals(const algebra::Reduce& reduce);
// Whether the view's rows are made from those of an aggregation with no join in between.
bool shows_aggregates(const Plan& plan);
// The keys of a Reduce, Window or Limit.
const algebra::Keys& keys_of(const algebra::Rel& rel);

}  // namespace ivm::plan
