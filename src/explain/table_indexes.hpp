// Compares the indexes that the user's tables have with those that a plan asks for.
#pragma once

#include "plan/plan.hpp"

namespace ivm::explain {

// A valid index on one of the view's tables.
struct TableIndex {
  struct Column {
    std::set<int> attributes;  // the one that it holds, or those that its expression reads
    bool expression = false;
    bool descending = false, nulls_first = false;
  };
  std::vector<Column> columns;
  bool unique = false;
  bool ordered = false;  // it returns rows in the order of its columns, as a B-tree does
  bool partial = false;
};
using TableIndexes = std::map<uint32_t, std::vector<TableIndex>>;  // by the table's OID

// Whether an index column holds `key`, an expression over the columns of `scan`. Two expressions are taken to be the
// same if they read the same columns.
bool holds(const TableIndex::Column& column, const algebra::Rel& scan, const algebra::Expr& key);

// Whether the index gives the rows that have one value of `keys` in the order of `sorted`.
bool gives_order(const TableIndex& index, const algebra::Rel& scan, const algebra::Exprs& keys,
                 const plan::Index::Column& sorted);

// An index that the delta queries would use, and that its table lacks. ivm never creates one itself.
struct MissingIndex {
  uint32_t table = 0;
  std::string statement;                                 // CREATE INDEX ...; or advice, if none is possible
  std::vector<std::pair<int, const plan::Index*>> uses;  // the Scan steps that ask for it, each with its request
};
std::vector<MissingIndex> missing_indexes(const plan::Plan& plan, const TableIndexes& existing);

}  // namespace ivm::explain
