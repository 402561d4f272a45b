// Changes to a materialized view for which the server has no command. They write the catalogs directly, so the caller
// must have checked the user's rights, and must have locked the relations exclusively.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

// The query of a view as the parser gave it, ready for store_definition. It takes no lock.
Query* definition_of(Oid view);
// Replaces a view's query. The view must have the query's columns.
void store_definition(Oid view, const Query* query);
// The entries of a query's select list that are its result.
std::vector<TargetEntry*> results_of(const Query* query);
// Runs ALTER TABLE, with these actions, on the view.
void alter_as_table(Oid view, const std::string& actions);
// Gives the view a column for each result of the query beyond its own. They are NULL in the rows that it has.
void append_columns(Oid view, const Query* query);

// Gives each column of `to` the STORAGE and COMPRESSION of the one in the same place in `from`.
void copy_column_storage(Oid from, Oid to);
// Sets the access method without rewriting the rows, so both methods must be the heap's under some name.
void set_access_method(Oid relation, Oid method);

// Builds an index on `table` like the one given, which must fit its columns.
Oid clone_index(Oid index, Oid table);
// Runs a CREATE INDEX on `table`, but leaves the index without any page. swap_storage must then give it its contents.
void define_unbuilt_index(Oid table, const std::string& sql);

// Exchanges the files of two materialized views, with their TOAST tables, or of two indexes.
void swap_storage(Oid one, Oid other);
// Gives the TOAST table of a relation, and its index, the names that the server would, with a suffix if one is given.
void rename_toast_table(Oid relation, const std::string& suffix = "");

// Drops a relation without checking rights or firing event triggers.
void drop_relation(Oid relation, DropBehavior behavior = DROP_RESTRICT);

}  // namespace ivm::pg
