// The operators. A relation is a map from row to integer, and so is a change to one.
//
// Nodes are immutable and may be shared, so a definition is a directed acyclic graph.
#pragma once

#include <functional>
#include <variant>

#include "algebra/aggregate.hpp"
#include "algebra/clock.hpp"
#include "algebra/cost_rules.hpp"
#include "algebra/expr.hpp"
#include "algebra/window_rule.hpp"

namespace ivm::algebra {

struct Rel;
using RelPtr = std::shared_ptr<const Rel>;
using Rels = std::vector<RelPtr>;

// A base table, or another incremental view.
struct Table {
  uint32_t oid = 0;
  std::string name;           // qualified and quoted
  bool only = false;          // without its inheritance children
  std::vector<int> key;       // attribute numbers of the primary key, which may be deferred, or not cover children
  bool enforces_key = false;  // it is neither, so no two rows ever share its value
};

// The rows of a table. Attributes are parallel to the node's columns.
struct Scan {
  struct Attribute {
    int number;
    std::string name;  // quoted
  };
  std::shared_ptr<const Table> table;
  std::vector<Attribute> attributes;
  bool is_late = false;  // the query has no such scan: see optimize/late_columns.hpp
};

// One row, with a column for each clock value. A plan has at most one such node.
// State: the row, and the moment for which it was computed.
struct Clock : ClockValues {};

// The rows of a query that reads no table: VALUES, or functions in FROM. It may read outer columns.
struct Source {
  Expr query;
};

// Inner join of any number of inputs, filter and projection. Outputs are parallel to the node's columns.
//   d(A x B) = dA x B + A x dB - dA x dB, in terms of the new A and B. No state.
struct Block {
  Exprs conjuncts;
  Exprs outputs;
  bool fenced = false;  // stored, and not merged into the block that reads it, which would repeat its long outputs
  bool makes_bounds = false;  // it computes from the clock the bounds of a moving threshold above it
};

struct SortKey {
  Col col = 0;
  std::string direction;  // such as "DESC NULLS LAST"
  bool indexable = true;  // the type's default order, so a B-tree on the column serves it
};
using Order = std::vector<SortKey>;
// Turns an indexable key round.
void reverse(SortKey& key);

// Makes a LeftJoin a lookup join, which keeps one match of each left row: the first in `order`. The images of the
// `shown` columns break ties, so the choice depends on the rows alone and need not be stored. All other right columns
// are NULL in the result.
struct Pick {
  // The rows that the filter above lets through. The join may leave the others out.
  enum class Wanted { kAll, kMatched, kUnmatched };

  Order order;  // empty for a semi join, which shows only the marker
  Cols shown;
  Col marker = 0;  // a right column that is true in every row
  Col gained = 0;  // names a bigint that delta queries pass from stage to stage
  // Set for an as-of join. The match is the nearest row whose first sort key lies at or before this left column, or at
  // or after it if the order ascends. Its other conditions on right columns are equalities of bare columns.
  Col bound = 0;
  bool strict = false;  // a row at the bound does not match
  Wanted wanted = Wanted::kAll;
};

// Left outer join. The delta is that of the inner join, plus the padded rows of those left rows whose
// number of matches reaches or leaves zero. No state.
struct LeftJoin {
  Exprs conjuncts;
  std::optional<Pick> pick = {};  // a rewrite that does not know it must leave such a join alone
};

// A lateral join: for each left row, the rows of the right input, which reads the left row's columns. Planning removes
// every Apply whose right input reads a table. The others are linear: their delta is the operator applied to the left
// input's delta.
struct Apply {
  bool outer = false;  // keep a left row that has no right row, padded with NULLs
  Exprs guard = {};    // the right input's value is used only for left rows that satisfy these
};

// UNION ALL: column j comes from sources[i][j] of input i. A Union with one input is called an alias. It gives new
// column names to a node that has several readers, and keeps rewrites from merging that node into each of them.
struct Union {
  std::vector<Cols> sources;
};

// Repeats each row as many times as its column `times` says, for INTERSECT ALL and EXCEPT ALL. It is linear.
struct Repeat {
  Col times = 0;
};

struct Key {
  Col col = 0;
  bool dependent = false;  // the other keys determine it, and its type may have no equality
  bool redundant = false;  // a primary key among the others determines it, so it is dropped if nothing reads it
};
using Keys = std::vector<Key>;

// GROUP BY. The node's columns are new names for the keys, then the aggregates.
// State: a row of accumulators per group. Cost: one row per changed group.
struct Reduce {
  Keys keys;
  std::vector<Aggregate> aggregates;
  bool scalar = false;  // has no keys, and gives a row even for no input
  Col row_count = 0;    // if its input has partial aggregates, the aggregate that counts the rows that they stand for
};

// Window functions that share their partitions. The node's columns are the input's, then the functions.
// State: its output. Cost: the rows near each change if it has a sequence, and otherwise the changed partitions.
struct Window {
  struct Function {
    Expr call;
    Order order;
    Expr frame;
    Order ties = {};  // the order in which it sees the rows that `order` leaves peers
    WindowRule rule = {};
    bool hidden = false;                    // only maintenance needs it
    std::optional<Aggregate> grouped = {};  // if it is an aggregate of the whole partition, the same for a Reduce
    Expr written = {};                      // if it only serves to compute another call, that call

    const Expr& as_written() const { return written.empty() ? call : written; }
  };
  static constexpr size_t kMaxSequenceKeys = 7;  // as many short values as fit an index entry, beside two numbers

  Keys keys;
  std::vector<Function> functions;
  // If this is set, the order of each function starts it, and the rows are stored in this order with all the columns
  // that the functions read. See optimize/windows.hpp.
  std::optional<Order> sequence = {};
};

// The first rows for each value of the keys: LIMIT, and DISTINCT ON.
// State: its output. Cost: offset + count rows for each changed key, given an index.
struct Limit {
  Keys keys;
  Order order;
  Expr count = {}, offset = {};  // either may be absent
  bool ties = false;             // FETCH FIRST ... WITH TIES
  bool dense = false;            // it has ties and no offset, and counts the groups of tied rows as dense_rank() does
  // It has a small constant count and no offset, and keeps its sort keys as columns. A change is then merged with the
  // stored rows, and the input is read only if too few of them are left.
  bool merges = false;
};
// The value of a count or an offset that is written as a number.
std::optional<int64_t> literal_count(const Expr& count);

// WITH RECURSIVE: R = base + term(R). Its inputs are the base and the recursive term, which reads Self.
// State: its output, with derivation counts.
struct Fixpoint {
  int id = 0;
  bool all = false;  // UNION ALL, as opposed to UNION
  // These are as in Union. Planning gives Self one more column, the row's rank, and passes it up through the recursive
  // term to the end of sources[1]: see optimize/recursion.hpp.
  std::vector<Cols> sources;
  std::string name = {};  // of the CTE, for messages
};

// The recursive reference: the rows of the enclosing Fixpoint that has this id.
struct Self {
  int id = 0;
};

// A query that has no delta rule, and no key by which to recompute a part of it. The node's inputs are the scans in
// `body`, and all of `body` is evaluated again when one of them changes.
struct Recompute {
  RelPtr body;
  std::string reason;
};

using Op = std::variant<Scan, Source, Block, LeftJoin, Apply, Union, Repeat, Reduce, Window, Limit, Fixpoint, Self,
                        Recompute, Clock>;

struct Rel {
  Op op;
  Cols cols;
  Rels inputs;

  // Derived by make().
  ColSet free;             // columns that it reads from enclosing queries
  std::set<int> selves;    // the ids of the enclosing recursions that it reads through Self
  bool has_table = false;  // or the Clock
  bool has_clock = false;  // it or a node beneath it is the Clock, or mentions a clock value
  size_t unfolded = 1;     // its operators, counting a shared one once for each path to it; at most kHugeSize

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  // Whether its rows depend on nothing but its free columns: it reads no table and no enclosing recursion.
  bool constant() const { return !has_table && selves.empty(); }
};

// Null unless the node is a lookup join.
inline const Pick* pick_of(const Rel& rel) {
  const auto* join = rel.as<LeftJoin>();
  return join != nullptr && join->pick ? &*join->pick : nullptr;
}

inline constexpr size_t kHugeSize = 1'000'000'000;

// How a large definition is cut into steps.
enum class Shaping {
  kBounded,  // long unions are flattened, and a step is stored where the queries above it would grow too large
  kLiteral,  // as the query is written, which is how release 0.1 planned the views that it stored
};

RelPtr make(Op op, Cols cols, Rels inputs = {});
RelPtr with_inputs(const RelPtr& rel, Rels inputs);

Cols columns_of(const Rels& rels);
Cols columns_of(const Keys& keys);
// Every expression that the operator evaluates.
std::vector<Expr*> expressions_of(Op& op);
std::vector<const Expr*> expressions_of(const Op& op);
// The columns that the operator itself reads.
ColSet reads_of(const Op& op);
// Each node once, inputs first.
Rels bottom_up(const RelPtr& root);
// Rebuilds the graph, calling `visit` once per node after its inputs have been replaced.
RelPtr transform(const RelPtr& root, const std::function<RelPtr(const RelPtr&)>& visit);
// Replaces free columns.
RelPtr substitute(const RelPtr& rel, const std::map<Col, Expr>& values);

// Constructors that need new column numbers.
class Builder : public Columns {
 public:
  static RelPtr unit() { return make(Block{}, {}); }
  RelPtr product(Rels inputs, Exprs conjuncts = {}) const;
  RelPtr filter(const RelPtr& input, Exprs conjuncts) const;
  // New columns, one for each output.
  RelPtr project(const RelPtr& input, Exprs outputs);
  // Appends a column to `rel` unless `value` already is one of its columns.
  Col compute(RelPtr& rel, const Expr& value);
  RelPtr alias(const RelPtr& input) { return union_all({input}); }
  RelPtr union_all(Rels inputs);
  RelPtr reduce(const RelPtr& input, Reduce op);
  RelPtr distinct(const RelPtr& input, const Cols& cols);
  static RelPtr left_join(const RelPtr& left, const RelPtr& right, Exprs conjuncts);
  // `outer(a, b)` must return the left join of `a` to `b` on the full join's condition.
  RelPtr full_join(const RelPtr& left, const RelPtr& right,
                   const std::function<RelPtr(const RelPtr&, const RelPtr&)>& outer);
  static RelPtr apply(const RelPtr& left, const RelPtr& right, Apply op = {});
  // count(arg) and count(arg) > 0. If `arg` is 0 they use count(*).
  Aggregate count(Col arg) const;
  Aggregate exists(Col arg) const;
  int next_recursion() { return ++recursions_; }

  bool uses(CostRule rule) const { return !disabled_rules.contains(rule); }

  ClockValues clock;
  CostRules disabled_rules;

 private:
  int recursions_ = 0;
};

}  // namespace ivm::algebra
