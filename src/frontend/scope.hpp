// Scope lowers one query level (one SELECT) to the algebra. Its methods are spread over several files, by clause.
#pragma once

#include "algebra/sql.hpp"
#include "frontend/clock.hpp"
#include "frontend/columns.hpp"
#include "frontend/context.hpp"
#include "frontend/order.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

// The server's headers define Expr and Limit too, so algebra::Expr has another name here, and Limit is always
// qualified.
using Scalar = algebra::Expr;
using algebra::Col;
using algebra::Cols;
using algebra::Exprs;
using algebra::RelPtr;
using algebra::Rels;
using algebra::Unsupported;

// A lowered query or FROM item. Besides its `outputs`, `rel` may have columns that only hold its order.
struct Lowered {
  RelPtr rel;
  Cols outputs;
  Ordering order;
  bool single = false;  // it has at most one row
};

// What is kept from one pass over a definition to the next.
struct Lowering {
  // Most views depend on no order, and must not pay for one. So the rows of a function, a UNION ALL and so on get a
  // column for their position only if an earlier pass found that something uses it. A pass adds to `wanted` the sources
  // (OrderKey::source) whose column it lacked. The next pass makes those columns: it starts with them in `numbered`.
  std::set<const void*> numbered, wanted;
  // A source is the address of a node, so every pass must see the same nodes. Aggregate calls are the only nodes that
  // lowering copies, so the copies are kept here. Each is the call as it would be written in the query that it belongs
  // to.
  std::map<const Aggref*, const Aggref*> local_calls;
  std::vector<LiftedValue> clock_values;
  size_t queries = 0;  // how many subqueries this pass has lowered
};

// The outermost nodes of one query level that satisfy `wanted`.
void find_outermost(Node* node, const std::function<bool(Node*)>& wanted, std::vector<Node*>& found);

class Scope {
 public:
  static Lowered lower_definition(Context& context, Query* query);

 private:
  friend class Aggregation;
  friend class Subqueries;
  friend class Windows;

  Scope(Context& context, Lowering& lowering, Query* query, Scope* parent);
  // A query one level below this one. `recursion` is the recursive CTE that it defines, if any.
  Lowered lower(Query* query, const CommonTableExpr* recursion = nullptr);
  Scope& above(unsigned levels);
  Node* expression_of(const SortGroupClause* clause) const;
  // An expression's value as a column of the current relation.
  Col column(const void* expression) { return builder_.compute(rel_, translate(expression)); }
  // Like translate_if(), for use while `columns` has pending columns. It flushes them first if a subquery has to be
  // joined.
  Scalar operand(NewColumns& columns, const void* expression, Col condition = 0);

  // select.cpp
  Lowered clauses(const CommonTableExpr* recursion);
  Lowered select();
  Lowered project(const std::vector<TargetEntry*>& targets);
  void filter(const void* condition);
  void expand_set_functions(const std::vector<Node*>& expressions);
  void distinct_on(const std::function<Col(SortGroupClause*)>& column_of, RelPtr& rel, Ordering& order);
  bool distinct_before_sets();
  void distinct(Lowered& result, const Ordering& sorted);
  void limit(Lowered& result);
  // The columns of FROM items that the query does not mention.
  algebra::ColSet unread_columns() const;

  // order.cpp
  // What is known about how the server runs a join that is not lateral.
  enum class Nesting {
    kEitherWay,    // an inner join: the ORDER BY of either side may survive
    kLeftOutside,  // a left join: only that of the left side may
    kAlways,       // the right rows keep their order for each left row, as in a lateral join
  };
  // Records that the view's rows depend on the order of `rel`, and returns the keys by which to sort it.
  Ordering use_order(const algebra::Rel& rel, Ordering order);
  algebra::Order sort_keys(const Ordering& order) const;
  // The key for the position of each row of `query`. If its column is wanted, this numbers the rows in `query`, and
  // appends the column to `cols`.
  OrderKey position(Scalar& query, Cols& cols, const void* source);
  // Extends the order of `rel` until no two rows tie.
  Ordering identify_rows(RelPtr& rel, Ordering order, const void* source);
  Ordering order_of_join(Lowered& left, const Lowered& right, Nesting nesting, const void* source);

  // windows.cpp
  void windows();

  // from.cpp
  enum class JoinCondition { kNone, kPresent };
  enum class RowCount { kOne, kAny };
  Lowered from_item(Node* item);
  Lowered join(const JoinExpr& join);
  Lowered cross_join(Lowered left, const Lowered& right, Node* item, JoinCondition condition);
  Lowered range_entry(const RangeTblEntry& entry);
  Lowered table(const RangeTblEntry& named);
  Lowered functions(const RangeTblEntry& entry);
  Lowered values(const RangeTblEntry& entry);
  Lowered source(Scalar query, const RangeTblEntry& entry, RowCount count);
  RelPtr with_whole_row(RelPtr rel, int index);

  // sets.cpp
  enum class OrderColumns { kDrop, kKeep };
  void set_operation(const CommonTableExpr* recursion);
  Lowered recursive_union(const SetOperationStmt& top, const CommonTableExpr& recursion);
  Lowered set_tree(Node* tree);
  Lowered lower_union(const SetOperationStmt& op);
  Lowered set_operand(Node* operand, const SetOperationStmt& parent, OrderColumns order_columns = OrderColumns::kDrop);
  Lowered common_table(const RangeTblEntry& entry);

  // grouping.cpp
  void group();

  // scalar.cpp
  Scalar translate(const void* expression);
  Scalar translate_operand(const void* expression);
  std::optional<Scalar> resolve(Node* node);
  Scalar deparse(Node* node);
  Scalar variable(const Var& var);
  Scalar parameter(const Param& parameter);
  std::optional<Scalar> equality(const OpExpr& op);
  std::optional<Scalar> inequality(const OpExpr& op);
  Scalar guarded_case(const CaseExpr& expression);
  Scalar guarded_list(Node* node);
  // The expression's value where the column `condition` is true. Elsewhere it is NULL, and is not evaluated. If
  // `condition` is 0, this is translate().
  Scalar translate_if(Col condition, const void* expression);
  Scalar named_record(const Exprs& fields, const std::vector<std::string>& names);

  // forms.cpp
  // `value` is the node as deparse() gives it. Returns null if it has no form.
  std::shared_ptr<const algebra::Form> form_of(Node* node, const Scalar& value);
  std::shared_ptr<const algebra::Form> form_of_rows(const RowCompareExpr& comparison);
  std::shared_ptr<const algebra::Form> form_of_sameness(const std::vector<Node*>& distinctions);

  // intervals.cpp
  // Appends comparisons that follow from the conjuncts, which begin with the translations of `nodes`.
  void add_interval_bounds(std::span<Node*> nodes, Exprs& conjuncts);
  Exprs bounds_of_overlap(const FuncExpr& call);

  // subquery.cpp
  Scalar subquery(const SubLink& link);
  // Keeps the rows that satisfy EXISTS or ANY. Returns false, having done nothing, for other kinds.
  bool semi_join(const SubLink& link);

  Context& context_;
  Lowering& lowering_;
  algebra::Builder& builder_;
  Query* query_;
  Scope* parent_;
  unsigned depth_;

  // The rows at the current point of the query. Translating a subquery joins its result to them.
  RelPtr rel_;
  Ordering order_;
  bool single_ = true;       // `rel_` has at most one row
  Exprs guard_;              // the conditions under which the expression being translated is evaluated
  bool in_operand_ = false;  // see translate_operand()

  std::map<std::pair<int, int>, Scalar> variables_;  // by range table index and attribute
  std::map<int, const Var*> whole_rows_;
  std::vector<std::pair<Node*, Scalar>> values_by_equality_;  // group keys and set-returning calls, found by equal()
  std::map<const void*, Scalar> values_by_address_;           // aggregates, window calls and so on, found by address
  Exprs subquery_outputs_;                                    // for the test of the ANY or ALL being translated

  struct CommonTable {
    Lowered shared;
    int recursion = 0;
  };
  std::map<std::string, CommonTable> common_tables_;
};

}  // namespace ivm::frontend
