// The lowering of one query level. Its methods are spread over files by clause.
#pragma once

#include "algebra/sql.hpp"
#include "frontend/context.hpp"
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

struct Sorted {
  Col col;
  const SortGroupClause* clause;
};

struct Lowered {
  RelPtr rel;
  Cols outputs;
  // Its ORDER BY. SQL does not promise that an enclosing aggregate or LIMIT sees it, but PostgreSQL users rely on that.
  std::vector<Sorted> order;
  bool single = false;  // it has at most one row
};

class Scope {
 public:
  static Lowered lower_definition(Context& context, Query* query) { return lower(context, query, nullptr); }
  // `recursion` is the recursive CTE that the query defines, if any.
  static Lowered lower(Context& context, Query* query, Scope* parent, const CommonTableExpr* recursion = nullptr);

 private:
  friend class Aggregation;
  friend class Subqueries;

  Scope(Context& context, Query* query, Scope* parent);
  Scope& above(unsigned levels);
  Node* expression_of(const SortGroupClause* clause) const;
  // An expression's value as a column of the current relation.
  Col column(const void* expression) { return builder_.compute(rel_, translate(expression)); }

  // select.cpp
  Lowered select();
  void filter(const void* condition);
  void expand_set_functions(const std::vector<Node*>& expressions);
  void windows();
  RelPtr distinct_on(const std::function<Col(SortGroupClause*)>& column_of, const RelPtr& input);
  bool distinct_before_sets();
  void distinct(Lowered& result);
  void limit(Lowered& result);
  algebra::Order order_of(const std::vector<Sorted>& order) const;

  // from.cpp
  RelPtr from_item(Node* item);
  RelPtr join(const JoinExpr& join);
  RelPtr beside(const RelPtr& left, const RelPtr& right) const;
  Lowered range_entry(const RangeTblEntry& entry);
  Lowered table(const RangeTblEntry& entry);
  Lowered functions(const RangeTblEntry& entry);
  Lowered values(const RangeTblEntry& entry);
  Lowered source(const Scalar& query, const RangeTblEntry& entry);
  RelPtr with_whole_row(RelPtr rel, int index);

  // sets.cpp
  void set_operation(const CommonTableExpr* recursion);
  RelPtr set_tree(Node* tree);
  RelPtr set_operand(Node* operand, const SetOperationStmt& parent);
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
  algebra::Builder& builder_;
  Query* query_;
  Scope* parent_;
  unsigned depth_;

  // The rows at the current point of the query. Translating a subquery joins it on.
  RelPtr rel_;
  std::vector<Sorted> input_order_;
  Exprs guard_;  // the conditions under which the expression being translated is evaluated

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
