// The indexes of a view and of its backing tables. The locator is the one by which maintenance finds a stored row. It
// has one of these forms, and Store::identity lists the columns named v:
//
//   ivm.row_hash(v1, v2)                              rows, by their key or else by all columns
//   ivm.whole_row_hash(table.*)                       the same, with too many columns, or one that may be padded
//   hash                                              groups, and the rows of a UNION recursion
//   hash, CASE WHEN ivm.is_short(v1) THEN v1 END      groups with a key whose type has no hash function
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Reads a table's indexes from the catalogs. `hash_column` is the number of the column that holds the hash, or 0.
Store describe_store(Oid table, AttrNumber hash_column);
// The view's own rows, unless they lack the locator that they need.
std::optional<Store> find_rows(const View& view);
// The positions of the columns that tell these rows apart, but for anonymous records. If there are any, the rows must
// have a locator.
std::vector<size_t> identity_of(const View& view, const algebra::Rel& rel);

// A name for a new relation that belongs to the view.
std::string free_name(const View& view, const std::string& base, const std::string& suffix);
void create_index(const View& view, Oid table, const std::string& suffix, const algebra::Exprs& keys,
                  const std::string& clauses = "");
// For the view itself, or for the backing table of `rel`.
void create_locator(const View& view, Oid table, const algebra::Rel& rel);
// Whether a rebuild should replace a locator, because it is not what create_locator would make now, as when release 0.1
// has hashed only 16 columns. That takes an AccessExclusiveLock on the view, for which this never waits.
bool should_renew_locator(const View& view, const Store& store, const algebra::Rel& rel);

}  // namespace ivm::catalog
