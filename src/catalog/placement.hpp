// Where backing tables live, what they are called, and how each refers to its view.
//
// A backing table is created in its view's schema, where the view's owner has the right to create it, and is then
// "placed": renamed and moved to the schema ivm. Until ALTER EXTENSION ivm UPDATE has run, it stays in the view's
// schema, as it did in release 0.1.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

// The WHERE clause of a backing table's query is a marker: a call that names the view and the step, and is never
// evaluated. It has one of two forms.
//   ivm.part_of('v'::regclass, 'step 1')     in the view's schema, so that a dump has both relations or neither
//   ivm.backs('v'::ivm.view_name, 'step 1')  in the schema ivm; this parses even if a dump has left the view out
struct Marker {
  Oid view;  // InvalidOid if there is no such view
  std::string step_name;
  bool placed;  // it has the second form
};
std::optional<Marker> marker_of(const Query* query);
std::optional<Marker> marker_of(Oid table);

// Moves a backing table and its indexes to the schema ivm, unless they are there, and marks the table populated.
void place_backing_table(Oid table);
// Makes a placed backing table that of another view, under the name that it would have had there.
void hand_over_backing_table(Oid table, Oid view);
// The start of the names that a view's relations have in the schema ivm.
std::string stem_of(Oid view);
// Whether place_backing_table could have given a table or an index this name.
bool is_backing_table_name(std::string_view name);

}  // namespace ivm::catalog
