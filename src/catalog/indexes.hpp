// The indexes of a view and of its backing tables. The locator is the one by which maintenance finds a stored row.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Reads a table's indexes from the catalogs. `hash_column` is the number of the column that holds the hash, or 0.
Store describe_store(Oid table, AttrNumber hash_column);
// The view's own rows, unless they lack the locator that they need.
std::optional<Store> find_rows(const View& view);
// The positions of the columns that a new locator for these rows would hash.
std::vector<size_t> identity_of(const View& view, const algebra::Rel& rel);

// A name for a new relation that belongs to the view.
std::string free_name(const View& view, const std::string& base, const std::string& suffix);
void create_index(const View& view, Oid table, const std::string& suffix, const algebra::Exprs& keys,
                  const std::string& clauses = "");
void create_locator(const View& view, Oid table, const algebra::Rel& rel);
// The same for a backing table that stores the hash as a column.
void create_hash_locator(const View& view, Oid part);

}  // namespace ivm::catalog
