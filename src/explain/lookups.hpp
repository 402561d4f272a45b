// Predicts how a delta query finds rows: which tables and backing tables it reads, and whether by an index.
//
// The server's planner has the last word. This assumes that it uses an index wherever one applies, as it does for a
// small change to a large table.
#pragma once

#include <optional>

#include "explain/table_indexes.hpp"

namespace ivm::explain {

// How a query reads one table or backing table.
struct Lookup {
  // From the cheapest to the most expensive.
  enum class Method {
    kFewRows,       // a backing table that holds one row, or the first rows of a LIMIT
    kFirstRows,     // the first entries of an index, which gives the order
    kOneRow,        // by a unique index
    kMatchingRows,  // by another index
    kSomeKeys,      // by an index that has only some of the keys, which many rows may share
    kPartialIndex,  // by a partial index if its predicate applies, or else by a scan
    kCondition,     // by an index if it serves a condition that is not a join equality, or else by a scan
    kNoIndex,       // by a scan, because no index starts with one of the keys
    kNoKey,         // by a scan, because there is no condition to look rows up by
  };
  Method method = Method::kNoKey;
  int step = 0;         // a Scan or a stored step
  algebra::Exprs keys;  // over its columns: those that the index has, or for kSomeKeys and kNoIndex should have
  // The order that was asked for, if an index on this table could give it and none does.
  std::optional<plan::Index::Column> unsorted = {};
};
using Lookups = std::vector<Lookup>;

// What a query knows about the rows that it wants.
struct Search {
  algebra::Exprs keys = {};                       // it has a value for each of these
  algebra::Exprs compared = {};                   // columns that other conditions read
  std::optional<plan::Index::Column> order = {};  // it wants only the first rows in this order
  // The keys' values are constants in the query, which the server pushes into the branches of a union. It does not do
  // so for the keys of a join.
  bool constant_keys = false;
  bool is_range = false;     // it wants a range of `order` instead, in any order, so a join may come in between
  IndexColumns sought = {};  // it can search these too, by other conditions than equalities
};

class LookupModel {
 public:
  LookupModel(const plan::Plan& plan, const TableIndexes& indexes) : plan_(plan), indexes_(indexes) {}

  // What it takes to find rows of a node.
  const Lookups& find(const algebra::Rel& rel, const Search& search);
  // What it takes to join the changed rows of some inputs to the other inputs.
  Lookups join_change(const algebra::Rel& join, const std::set<size_t>& changed);

 private:
  Lookups find_afresh(const algebra::Rel& rel, const Search& search);
  Lookups join_inputs(const algebra::Rel& rel, const std::set<size_t>& joined, const Search& search);
  Lookups join_branch(const algebra::Rel& rel, const optimize::JoinBranch& branch, std::set<size_t> joined,
                      const Search& search);
  Lookup in_table(int position, const Search& search) const;
  Lookup in_backing_table(int position, const Search& search) const;

  const plan::Plan& plan_;
  const TableIndexes& indexes_;
  // There may be exponentially many paths to a shared node.
  std::map<std::pair<const algebra::Rel*, std::string>, Lookups> known_;
};

}  // namespace ivm::explain
