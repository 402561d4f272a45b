// The lowering of one query level. Its methods are spread over files by clause.
#pragma once

#include "algebra/sql.hpp"
#include "frontend/columns.hpp"
#include "frontend/context.hpp"
#include "frontend/order.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

// The server has its own Expr and Limit.
using Scalar = algebra::Expr;
using algebra::Col;
using algebra::Cols;
using algebra::Exprs;
using algebra::RelPtr;
using algebra::Rels;
using algebra::Unsupported;

struct Lowered {
  RelPtr rel;
  Cols outputs;
  Ordering order;
  bool single = false;  // it has at most one row
};

// The passes over a definition.
struct Lowering {
  // Most views depend on no order, and must not pay for one. So rows get a column for their place only if an earlier
  // pass has wanted it. These are values of Sorted::source.
  std::set<const void*> numbered, wanted;
  // Sources are addresses of nodes, so every pass must see the same nodes. These are the only ones that a pass copies:
  // each aggregate call, as it would be written in the query that it belongs to.
  std::map<const Aggref*, const Aggref*> local_calls;
  size_t queries = 0;  // in this pass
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
  // The same as translate_if, while `columns` are being added to the current relation.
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
  enum class Nesting { kEitherWay, kLeftOutside, kAlways };
  // Notes that the result depends on the order of `rel`. Returns the keys by which it must be sorted.
  Ordering use_order(const algebra::Rel& rel, Ordering order);
  algebra::Order sort_keys(const Ordering& order) const;
  // The key for the place of each row of `query`. If it is wanted, it becomes the last of `cols`.
  Sorted position(Scalar& query, Cols& cols, const void* source);
  // Extends the order of `rel` until no two rows tie.
  Ordering identify_rows(RelPtr& rel, Ordering order, const void* source);
  Ordering order_of_join(Lowered& left, const Lowered& right, Nesting nesting, const void* source);

  // windows.cpp
  void windows();

  // from.cpp
  Lowered from_item(Node* item);
  Lowered join(const JoinExpr& join);
  Lowered beside(Lowered left, const Lowered& right, Node* item, bool conditional);
  Lowered range_entry(const RangeTblEntry& entry);
  Lowered table(const RangeTblEntry& entry);
  Lowered functions(const RangeTblEntry& entry);
  Lowered values(const RangeTblEntry& entry);
  Lowered source(Scalar query, const RangeTblEntry& entry, bool several);
  RelPtr with_whole_row(RelPtr rel, int index);

  // sets.cpp
  void set_operation(const CommonTableExpr* recursion);
  Lowered recursive_union(const SetOperationStmt& top, const CommonTableExpr& recursion);
  Lowered set_tree(Node* tree);
  Lowered unite(const SetOperationStmt& op);
  Lowered set_operand(Node* operand, const SetOperationStmt& parent, bool ordered = false);
  Lowered common_table(const RangeTblEntry& entry);

  // grouping.cpp
  void group();

  // scalar.cpp
  Scalar translate(const void* expression);
  std::optional<Scalar> resolve(Node* node);
  Scalar deparse(Node* node);
  Scalar variable(const Var& var);
  std::optional<Scalar> equality(const OpExpr& op);
  Scalar guarded_case(const CaseExpr& expression);
  Scalar guarded_list(Node* node);
  // NULL, and not evaluated, unless the column is true. 0 stands for no condition.
  Scalar translate_if(Col condition, const void* expression);
  Scalar named_record(const Exprs& fields, const std::vector<std::string>& names);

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

  // The rows at the current point of the query. Translating a subquery joins it on.
  RelPtr rel_;
  Ordering order_;
  bool single_ = true;  // there is at most one
  Exprs guard_;         // the conditions under which the expression being translated is evaluated

  std::map<std::pair<int, int>, Scalar> variables_;  // by range table index and attribute
  std::map<int, const Var*> whole_rows_;
  std::vector<std::pair<Node*, Scalar>> computed_;  // group keys and set-returning calls, found by equality
  std::map<const void*, Scalar> placed_;            // aggregates and the like, found by identity
  Exprs subquery_outputs_;                          // for the test of the ANY or ALL being translated

  struct CommonTable {
    Lowered shared;
    int recursion = 0;
  };
  std::map<std::string, CommonTable> common_tables_;
};

}  // namespace ivm::frontend
