// Where backing tables live, and how one names its view.
//
// A backing table is created beside its view, which needs no right that the view's owner lacks, and then moves to the
// schema ivm. Until ALTER EXTENSION ivm UPDATE has run, it stays where release 0.1 kept it.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

// The query of a backing table ends in one of two calls, neither of which is ever evaluated:
//   ivm.part_of('v'::regclass, 'step 1')        beside its view, so a dump has both or neither
//   ivm.backs('v'::ivm.view_name, 'step 1')     in the schema ivm; it parses in a dump that has left the view out
struct Claim {
  Oid view;  // InvalidOid if there is no such view
  std::string part;
  bool placed;  // it has the second form
};
std::optional<Claim> claim_of(const Query* query);
std::optional<Claim> claim_of(Oid part);

// Moves a backing table and its indexes to the schema ivm, unless it is there, and marks it populated.
void place_backing_table(Oid part);
// Whether place_backing_table could have given a table or an index this name.
bool is_backing_table_name(std::string_view name);

}  // namespace ivm::catalog
