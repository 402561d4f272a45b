// The SQL that maintenance runs. It renders a plan and decides nothing.
//
// Queries read deltas, intermediate results and sets of keys as named relations d0, d1, ..., whose columns
// are given by position. A delta's last column is its weight.
#pragma once

#include "algebra/sql.hpp"
#include "plan/plan.hpp"

namespace ivm::render {

std::string argument_name(size_t position);
// The alias of the subquery that removes from one delta the rows whose keys are in another: see plan::KeyedJoin. The
// hook that estimates the sizes of deltas knows that subquery by this name.
inline constexpr const char* kSifted = "sifted";

// One of the queries that compute a step's delta. Argument i is the delta of input i, and the argument after
// those is the result of the stage before, without the rows whose weights cancel. It returns `cols` and a weight.
struct Stage {
  std::string sql;
  algebra::Cols cols;
  bool reads_only_previous = false;  // so it returns nothing if the stage before did
};

// The argument that tells how a step's threshold has moved. It has two rows: the old bounds followed by the new ones,
// and the reverse. A bound that has not moved is NULL in both. A keyed threshold has such rows for each changed key,
// followed by the key and `false`. A key whose change is no move has one row, with NULL bounds and `true`.
inline size_t move_argument(const plan::Step& step, size_t threshold) { return step.inputs.size() + 1 + threshold; }

// Two ways to evaluate something for a set of keys: key by key, or by one join. The cheaper plan runs.
struct KeyedQuery {
  std::string per_key;
  std::string joined;        // empty if it cannot be written so
  std::string resumed = {};  // empty, or a form of `per_key` that is better if it has the indexes that it needs
};

using InputSet = uint64_t;           // a bit for each input
using NullKeys = std::vector<bool>;  // for each key of a step, whether it is NULL

enum class Direction { kUp, kDown };  // through the values of a column

// The columns that Queries::members returns: the arguments of the aggregate, from the step's first input; those and
// their count, from counted arguments; or the state of a part.
algebra::Cols member_columns(const algebra::Rel& rel, size_t aggregate, size_t input);

struct DeltaOptions {
  bool batch = false;  // the inputs have changed by many rows
  // The changed inputs are joined to each other in a first stage, if they can be. Their terms then mostly cancel before
  // the other inputs are read.
  bool changes_first = false;
  // The query skips the lookups that the deltas of these two inputs answer themselves. They must have no rows that
  // cancel.
  const plan::KeyedJoin* keyed = nullptr;
  // A bit for each of the step's thresholds whose bounds have moved. The query then reads only the rows that cross
  // them.
  uint64_t moved = 0;
};

// What one term of a join's delta reads.
struct JoinTerm {
  InputSet tables = 0, deltas = 0;              // the inputs whose current rows it reads, and those whose deltas
  std::optional<algebra::ColSet> columns = {};  // set if it may lack some of the inputs' columns
  bool batch = false;
  bool uniform = false;  // it must reject the same pairs as the other terms, so that those which they share cancel
};

class Queries : public algebra::SqlWriter {
 public:
  // `backing_tables` names the backing table of each stored step.
  Queries(const plan::Plan& plan, std::map<int, std::string> backing_tables)
      : SqlWriter(plan.columns), plan_(plan), backing_tables_(std::move(backing_tables)) {}

  // A node's current rows: those of its backing table, if it has one.
  algebra::Expr query(const algebra::Rel& rel) const override;
  // Some columns of a node's current rows, each with the weight 1.
  std::string contents(const algebra::Rel& rel, const algebra::Cols& cols) const;
  // A step's rows computed anew from its inputs, each with the weight 1.
  std::string recomputed(const algebra::Rel& rel) const;

  // The input of a Reduce, already aggregated by the server: see plan::has_subtotals. A row has the keys, then for each
  // aggregate a subtotal and the number of values in it, and as its weight the number of input rows. A group has a row
  // for each scale of its numerics. The subtotal of a holistic aggregate is NULL.
  std::string subtotals(const algebra::Rel& rel) const;

  // The view's rows, each weighted by its number of derivations, if the view is a projection of groups or of a UNION
  // recursion. For other views there is no query, because that number is just how often the view holds the row.
  std::optional<std::string> derivations() const;

  // The delta of a Block, LeftJoin, Apply or Repeat when the given inputs have changed.
  std::vector<Stage> delta(const plan::Step& step, InputSet changed, DeltaOptions options = {}) const;
  // The clock values for the two moments in argument 0.
  static std::string clock_values(const algebra::Clock& clock);
  // The values() of a threshold for each row of the delta of its bounds' input, which is argument 0.
  std::string bounds(const plan::Step& step, const optimize::Threshold& threshold) const;
  // Up to two rows of that input itself which pass its filters, without their columns.
  std::string some_bounds(const plan::Step& step, const optimize::Threshold& threshold) const;
  // The lock keys of an input's delta, which is argument 0.
  std::string lock_keys(const plan::Step& step, size_t input) const;

  // The next three read a set of keys as argument 0: the step's keys, and a bigint that identifies the row. A NULL key
  // needs another condition than an equality, and IS NOT DISTINCT FROM cannot use an index. So there is a query for
  // each combination of NULL keys, and all rows of the argument must be NULL in exactly the keys that `nulls` marks.

  // For a Reduce: the aggregates that have no inverse, computed anew for each key, and then that key's bigint. If
  // resumes_rescans(), the keys are followed by the group's aggregates, in which no row exceeds a min or a max.
  KeyedQuery rescan(const algebra::Rel& rel, const NullKeys& nulls) const;
  bool resumes_rescans(const algebra::Rel& rel) const;
  // For a Window or Limit: its new rows, with the weight 1.
  KeyedQuery rescope(const algebra::Rel& rel, const NullKeys& nulls) const;
  // For the same: its stored rows, with the weight -1.
  std::string retract(const algebra::Rel& rel, const NullKeys& nulls) const;

  // The next two are for one aggregate of a Reduce. Their set of keys lacks the dependent ones.

  // For a user's aggregate: the rows of each group in one of the step's inputs, and the key's bigint.
  KeyedQuery members(const algebra::Rel& rel, size_t aggregate, size_t input, const NullKeys& nulls) const;
  // For a percentile: counted values in order, each with its count and the key's bigint. After the keys, the argument
  // has the value at which to start, which is NULL for an end of the group, and the number of values to read.
  KeyedQuery walk(const algebra::Rel& rel, size_t aggregate, Direction direction, const NullKeys& nulls) const;

 protected:
  algebra::Exprs conditions(const algebra::Exprs& conjuncts) const override;
  bool reads_everything() const override { return reads_everything_; }
  algebra::Exprs join_conditions(const algebra::Rel& join, const algebra::Exprs& conjuncts) const override;

 private:
  friend class JoinDelta;
  friend class OuterJoinDelta;
  enum class RowsOf { kInput, kStep };

  algebra::Expr stored(const algebra::Rel& rel, int position, const std::string& extra) const;
  std::vector<Stage> lookup_join_delta(const plan::Step& step, InputSet changed, DeltaOptions options) const;
  // The same writer, for a query that wants all the rows of a node.
  Queries in_bulk() const;
  std::vector<Stage> left_join_delta(const plan::Step& step, InputSet changed, bool batch) const;
  // Some of a join's conditions as disjoint alternatives, one for each of its branches: see optimize/branches.hpp.
  std::vector<algebra::Exprs> alternatives(const plan::Step& step, const algebra::Exprs& conjuncts,
                                           const JoinTerm& term) const;
  std::vector<algebra::Exprs> alternatives(const plan::Step& step, const JoinTerm& term) const;
  // The UNION ALL of `query`, with each alternative of all the join's conditions at its end.
  algebra::Expr for_each_branch(const plan::Step& step, const algebra::Expr& query, const JoinTerm& term) const;
  // The given columns of those right rows of a LeftJoin that match the left row in scope.
  algebra::Expr matches(const plan::Step& step, const algebra::Cols& cols, bool batch) const;
  algebra::Exprs arms_of(const optimize::JoinBranch& branch) const;
  algebra::Expr candidates(const algebra::Rel& rel, algebra::Exprs conjuncts, const algebra::Cols& unbounded,
                           const algebra::Limit& first) const;
  std::optional<algebra::Expr> merged_groups(const algebra::Rel& merge) const;
  algebra::Exprs matches_key(const algebra::Rel& rel, const NullKeys& nulls, RowsOf rows = RowsOf::kInput) const;

  const plan::Plan& plan_;
  std::map<int, std::string> backing_tables_;
  bool reads_everything_ = false;
};

// `argument` as a FROM item with the given columns, and its weight as w<argument>.
algebra::Expr delta_item(size_t argument, const algebra::Cols& cols);
std::string weight_name(size_t argument);
// SELECT with outputs, then a weight.
algebra::Expr select_weighted(algebra::Exprs outputs, const algebra::Expr& weight);

}  // namespace ivm::render
