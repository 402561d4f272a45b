// The user's own names for the tables, columns and steps of a plan, which knows columns only by number.
#pragma once

#include "explain/text.hpp"
#include "plan/plan.hpp"

namespace ivm::explain {

using Tables = std::set<uint32_t>;  // OIDs

class Names {
 public:
  // `outputs` names the view's columns. Without it, they are known by their expressions alone.
  explicit Names(const plan::Plan& plan, const Strings& outputs = {});

  // An expression in terms of the tables' columns, cut if it is long: `sum(sale.amount)`. In a plan that reads just one
  // table once, it is `sum(amount)`.
  std::string of(const algebra::Expr& expr) const;
  Strings of(const algebra::Exprs& exprs) const;
  Strings of(const algebra::Cols& cols) const;
  // The same for an expression over one Scan, without the table's name: `lower(email)`.
  static std::string within_table(const algebra::Rel& scan, const algebra::Expr& expr);
  // The keys that tell the groups or partitions of a step apart.
  Strings keys(const algebra::Rel& rel) const;
  // `sale.amount DESC, sale.id`
  std::string order(const algebra::Order& order) const;

  // A table's name as in SQL. It has its schema only if the plan has two tables of that name.
  const std::string& table(uint32_t oid) const { return table_names_.at(oid); }
  // The same in double quotes, for a sentence, in alphabetical order.
  Strings quoted(const Tables& tables) const;
  // The tables whose changes reach a step. None for kConstant.
  const Tables& tables_beneath(int position) const;
  // Those of all steps.
  const Tables& tables() const { return tables_beneath(static_cast<int>(plan_.steps.size()) - 1); }

  // What a step does, in a few words: `join of sale and shop`.
  std::string step(int position) const;
  // What a step's rows are called where another step reads them: `sale`, or `step 4`.
  std::string subject(int position) const;
  // The step whose rows a step only filters, projects or passes on. The step itself if it does more.
  int origin(int position) const;

 private:
  void name_tables();
  void note_outputs(const algebra::Rels& nodes, const Strings& outputs);
  void name_columns(const algebra::Rel& rel);
  std::string column_name(const algebra::Rel& rel, size_t index) const;
  std::string recursion_column(const algebra::Rel& fixpoint, size_t index) const;
  std::string output_or(algebra::Col col, const std::string& otherwise) const;

  const plan::Plan& plan_;
  std::map<uint32_t, std::string> table_names_;
  std::map<const algebra::Rel*, std::string> aliases_;  // by Scan; a table's second scan is sale_1, as in EXPLAIN
  std::vector<Tables> beneath_;                         // by step
  std::map<algebra::Col, std::string> outputs_;         // the view's column that repeats a column, if one does
  std::map<algebra::Col, std::string> columns_;
  std::set<std::string> strings_;  // the names of the columns whose cast to text is not worth showing
};

// How a sort direction is written after a column: nothing, " DESC", " NULLS FIRST" or " DESC NULLS LAST".
std::string direction_suffix(const std::string& direction);

}  // namespace ivm::explain
