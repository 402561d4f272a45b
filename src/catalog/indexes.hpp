// Creates and recognizes the indexes of a view and of its backing tables.
//
// The locator is the index by which maintenance finds a stored row. It has one of four forms. Store::identity lists the
// columns that are called v1 and v2 here.
//
//   ivm.row_hash(v1, v2)                          for rows, by their key or else by all columns
//   ivm.whole_row_hash(table.*)                   the same, if the columns are too many or may have padding bytes
//   hash                                          for groups, and the rows of a UNION recursion
//   hash, CASE WHEN ivm.is_short(v1) THEN v1 END  for groups with a key whose type has no hash function
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Columns in which no two rows of a table agree.
struct RowKey {
  std::set<size_t> columns;
  bool locates;  // a row must be found from these alone, so the locator may read no other
};
// Reads a table's indexes from the catalogs. `hash_column` is the number of the column that holds the hash, or 0.
Store describe_store(Oid table, AttrNumber hash_column, const std::optional<RowKey>& key = std::nullopt);
// Describes the view's own table. Returns nothing if the table needs a locator and has none.
std::optional<Store> find_rows(const View& view);
// The positions of the columns that identify a row of `rel`, leaving out anonymous records. If there are any, the table
// that stores these rows must have a locator.
std::vector<size_t> identity_of(const View& view, const algebra::Rel& rel);

// A name for a new table or index that is not taken in the view's schema.
std::string unused_name(const View& view, const std::string& base, const std::string& suffix);
// Creates an index by which delta queries look up the rows of `rel` in its backing table.
void create_key_index(const View& view, Oid table, const algebra::Rel& rel, const plan::Index& index);
// Creates the locator of `table`, which stores the rows of `rel`: the view itself, or a backing table.
void create_locator(const View& view, Oid table, const algebra::Rel& rel);
// The statement that does so. No value if the rows need no locator.
std::optional<std::string> locator_sql(const View& view, Oid table, const algebra::Rel& rel);
// Whether a rebuild should replace a locator because create_locator would now make another, as when release 0.1 hashed
// only 16 columns. Replacing it needs an AccessExclusiveLock on the view. This never waits for that lock, and returns
// false without it.
bool should_renew_locator(const View& view, const Store& store, const algebra::Rel& rel);

// The index that has the rows of a Window with a sequence in order, by "part", the sort keys and "arrival".
void create_sequence_index(const View& view, Oid table, const algebra::Rel& window);
// InvalidOid if it is missing.
Oid find_sequence_index(Oid table, const algebra::Rel& window);

}  // namespace ivm::catalog
