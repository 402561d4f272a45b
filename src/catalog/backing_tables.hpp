// Backing tables ("parts"), and the index by which a view's own rows are found.
//
// A part is a materialized view, so that publications leave it alone and dumps carry none of its rows. Its query names
// its view, and that is how pg_depend comes to link them. See also catalog/placement.hpp.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

struct View;

// The leaf pages of a locator that this session has reached last; see store/leaf.hpp. They are only hints, but the
// blocks must exist. An index shrinks only when it is rebuilt, and that makes every session load the view again.
struct KnownLeaves {
  struct Leaf {
    BlockNumber block = InvalidBlockNumber;
    int64 first = 0, end = 0;  // its hashes, at the time
  };

  Oid file = InvalidOid;  // the locator's relfilenode
  size_t noted = 0;       // how many so far, which tells the one to replace next
  std::array<Leaf, 8> leaves;
};

// A table that maintenance writes.
struct Store {
  Oid table = InvalidOid;
  // An index on a 64-bit hash. There is none if no column can be hashed, as in a view of one row.
  Oid locator = InvalidOid;
  std::vector<size_t> identity;  // the columns whose images the locator hashes, unless the hash is a column
  std::vector<Oid> other_indexes;
  std::vector<size_t> unique_columns;  // those that a unique index reads
  bool runs_user_code = false;         // an index has an expression or a predicate
  bool often_updated = false;          // its rows are counts or aggregates, so its pages keep some room
  mutable KnownLeaves known_leaves;
};

struct Stores {
  Store rows;
  std::map<int, Store> backing_tables;  // by step
};

// The view's stores, if they all exist and have the form that its plan needs.
std::optional<Stores> find_stores(const View& view);
// Leaves the view with a locator and with empty parts. It keeps the existing ones if they fit.
void reset_stores(const View& view);
// Drops the parts and the locator.
void drop_stores(Oid view);
void truncate(Oid table);

std::vector<Oid> backing_tables_of(Oid view);
Oid view_of_backing_table(Oid part);
// Called for each new rule. If it defines a part, ties that to its view.
void link_backing_table(Oid rule);
// Gives the parts their view's owner, keeps them in their proper schema, and takes away all grants on them.
void align_backing_tables(Oid view);

}  // namespace ivm::catalog
