// What each operator means, as SQL that evaluates it from scratch.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::algebra {

Expr list_of(const Cols& cols);
// `(query) alias(columns)`, for a FROM clause.
Expr from_item(const Expr& query, const Cols& cols);
Expr where(const Exprs& conjuncts);
Expr order_by(const Order& order);
Expr over(const Keys& keys, const Order& order, const Expr& frame);
// A SELECT of what the Limit takes from the rows of one key. `rows` is a FROM item, and perhaps a WHERE clause.
Expr first_rows(const Cols& cols, const Expr& rows, const Limit& limit);

// An SQL condition that is true if each of the values is short enough for a B-tree entry.
Expr all_short(const Exprs& values);

class SqlWriter {
 public:
  explicit SqlWriter(const Columns& columns) : columns_(columns) {}
  virtual ~SqlWriter() = default;

  // A SELECT whose outputs are the node's columns, in order.
  virtual Expr query(const Rel& rel) const;
  Expr from(const Rel& rel) const { return from_item(query(rel), rel.cols); }
  // The same SELECT, but always written out from the node's operator and the query() of each input. A subclass may
  // override query() to read some nodes from elsewhere, such as a backing table.
  Expr evaluate(const Rel& rel) const;
  // A Reduce. For a dependent key whose type is not one that it `can_group` by, it takes any value in the group.
  Expr groups(const Rel& rel, bool (*can_group)(const Type&)) const;
  // A Window or a Limit over the rows of `input`, a FROM clause.
  Expr partitioned(const Rel& rel, const Expr& input) const;
  // A parenthesised subquery, as a scalar expression over the node's free columns.
  Expr subquery(const Rel& rel) const;

 protected:
  friend class LookupSql;

  // Whether the query wants all the rows of its nodes, and not just those that match a few others.
  virtual bool reads_everything() const { return true; }
  // Lets a subclass rewrite the conditions of a join or a filter before they are written.
  virtual Exprs conditions(const Exprs& conjuncts) const { return conjuncts; }
  // The same for all the conditions of a Block or a LeftJoin that is written out whole.
  virtual Exprs join_conditions(const Rel& /*join*/, const Exprs& conjuncts) const { return conditions(conjuncts); }
  const Columns& columns() const { return columns_; }

 private:
  Expr block(const Rel& rel, const Block& op) const;
  Expr branches(const Rel& rel, const std::vector<Cols>& sources, const std::string& separator) const;
  Expr window(const Rel& rel, const Window& op, Expr input) const;

  const Columns& columns_;
};

}  // namespace ivm::algebra
