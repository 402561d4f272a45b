// Compares the indexes that the user's tables have with those that a plan asks for.
#pragma once

#include "plan/plan.hpp"

namespace ivm::explain {

// A valid index on one of the view's tables.
struct TableIndex {
  struct Column {
    std::set<int> attributes;  // the one that it holds, or those that its expression reads
    // Set if it holds an expression. It tells whether that is the given SQL over the table's columns.
    std::function<bool(const std::string&)> is_expression = {};
    bool descending = false, nulls_first = false;
    uint32_t family = 0;                         // of its operator class
    bool has_equality = true, has_order = true;  // it serves the type's own `=` and `<`, in the column's collation
    bool selective = false;                      // the table's statistics say that few rows share a value
  };
  std::vector<Column> columns;
  bool unique = false;
  bool ordered = false;  // it returns rows in the order of its columns, as a B-tree does
  // These are set if it has a predicate. They tell whether that follows from the given SQL over the table's columns,
  // and whether it implies that SQL.
  std::function<bool(const std::string&)> follows_from = {}, implies = {};
};

// The indexes of each table, by its OID.
struct TableIndexes : std::map<uint32_t, std::vector<TableIndex>> {
  // A table that a scan of its parent reads too, and that needs indexes of its own.
  struct Child {
    std::string name;
    std::vector<TableIndex> indexes;
  };
  std::map<uint32_t, std::vector<Child>> children;

  // What ANALYZE has found out about a table.
  struct Statistics {
    std::function<bool(const std::set<int>&)> has_many_rows_for;  // one value of these attributes
    std::function<bool(const std::string&)> is_rare;              // a row that meets this SQL over its columns
  };
  std::map<uint32_t, Statistics> statistics;
};

using IndexColumns = std::vector<plan::Index::Column>;

// Whether the index has all the rows that a lookup wants. That is so unless its predicate may leave some out.
bool has_wanted_rows(const TableIndex& index, const algebra::Rel& scan, const plan::Index& wanted);
// Whether a lookup in an index without a predicate would have to skip the rows that fail this one of its filters.
bool must_skip_for(const plan::Index& wanted, const algebra::Expr& filter);
// If one value of the wanted keys has many rows, the filters that few rows pass.
algebra::Exprs rare_filters(const TableIndexes& tables, const algebra::Rel& scan, const plan::Index& wanted);
// The filters as one condition over the names of the table's columns.
std::string predicate_for(const algebra::Rel& scan, const plan::Index& wanted);

// Whether an index column holds `key`, an expression over the columns of `scan`.
bool holds(const TableIndex::Column& column, const algebra::Rel& scan, const algebra::Expr& key);

// Those of the `wanted` columns by which the index narrows a search.
IndexColumns served_by(const TableIndex& index, const algebra::Rel& scan, const IndexColumns& wanted);

// Whether the index gives the rows that have one value of `keys` in the order of `sorted`.
bool gives_order(const TableIndex& index, const algebra::Rel& scan, const algebra::Exprs& keys,
                 const plan::Index::Column& sorted);

// Whether one of the indexes finds about as few rows as the wanted one would. With only some of the wanted columns, it
// must be unique, or one of those must be selective.
bool is_covered(const std::vector<TableIndex>& indexes, const algebra::Rel& scan, const plan::Index& wanted);

// The index, and then the shorter ones that it stands for.
std::vector<plan::Index> with_prefixes(const plan::Index& index);

// The numbers in the table of some of the scan's columns.
std::set<int> attributes_of(const algebra::Rel& scan, const algebra::ColSet& cols);
// The key's SQL over the names of the table's columns.
std::string sql_within(const algebra::Rel& scan, const algebra::Expr& key);

}  // namespace ivm::explain
