// Creates, finds and drops the stores of a view. A store is a table that maintenance writes: the view's own table, or
// the backing table of a stored step. Its locator is the index by which its rows are found; see catalog/indexes.hpp.
//
// A backing table is a materialized view, so that publications ignore it and dumps carry none of its rows. Its query
// names its view, and link_backing_table turns that into an entry in pg_depend. See also catalog/placement.hpp.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

struct View;

// The leaf pages of a locator that this session has visited most recently; see store/leaf.hpp. They are only hints, but
// the blocks must exist. That is safe because an index shrinks only when it is rebuilt, which makes every session check
// the view again, and forget them.
struct KnownLeaves {
  struct Leaf {
    BlockNumber block = InvalidBlockNumber;
    int64 first = 0, end = 0;  // the range of keys that the page had when it was visited
  };

  // Hints do not make two stores differ.
  bool operator==(const KnownLeaves& /*other*/) const { return true; }

  Oid file = InvalidOid;  // the locator's relfilenode
  size_t noted = 0;       // how many pages have been added; the oldest is replaced first
  std::array<Leaf, 8> leaves;
};

// A table that maintenance writes.
struct Store {
  Oid table = InvalidOid;
  // The index on a 64-bit hash. InvalidOid if no column can be hashed, as in a view of one row.
  Oid locator = InvalidOid;
  AttrNumber hash_column = 0;    // the number of the column that holds that hash, if one does
  std::vector<size_t> identity;  // the columns that the locator's expression reads
  std::vector<Oid> other_indexes;
  Oid sequence_index = InvalidOid;     // the one of those that has the rows of a Window in order
  std::vector<size_t> unique_columns;  // the columns that a unique index reads
  bool may_refuse_rows = false;        // a user's index may raise an error for a row, though no other has its key
  bool runs_user_code = false;         // a user's index has an expression or a predicate
  bool often_updated = false;          // its rows are counts or aggregates, so its pages keep free space
  bool has_readers = true;             // others may use it while it is loaded, unless they are locked out
  mutable KnownLeaves known_leaves;

  bool operator==(const Store&) const = default;
};

struct Stores {
  Store rows;
  std::map<int, Store> backing_tables;  // by step

  bool operator==(const Stores&) const = default;
};

// The view's stores, if they all exist and have the form that its plan needs.
std::optional<Stores> find_stores(const View& view);
// Locks the table for reading. Returns false if that would wait, or if the table may have been emptied after the
// snapshot.
bool try_lock_backing_table(Oid table, Snapshot snapshot);
// Prepares a rebuild: gives the view a locator and empty backing tables. Existing ones are kept if they fit the plan.
void reset_stores(const View& view);
// Drops the backing tables and the view's locator.
void drop_stores(Oid view);
// Revokes all grants on a table.
void reset_privileges(Oid table);
// Empties a store, under an AccessExclusiveLock.
void truncate(Oid table);

std::vector<Oid> backing_tables_of(Oid view);
// The backing table of a step, or InvalidOid. This does not need the view to be loaded.
Oid backing_table_of(Oid view, int step);
Oid view_of_backing_table(Oid table);
// Called for each new rule. If the rule defines a backing table, this makes the table depend on its view.
void link_backing_table(Oid rule);
// Gives the backing tables their view's owner, moves them to their proper schema, and revokes all grants on them.
void align_backing_tables(Oid view);

}  // namespace ivm::catalog
