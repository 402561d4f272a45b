// Finds incremental views. There is no table of them: pg_class and pg_depend already say everything.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

inline constexpr const char* kViewMethod = "incremental";
inline constexpr const char* kDeferredMethod = "incremental_deferred";
inline constexpr const char* kBackingTableMethod = "ivm_part";

bool is_view_method(Oid access_method);
bool is_backing_table_method(Oid access_method);
bool is_incremental(Oid relation);  // in either mode
bool is_deferred(Oid relation);
bool is_backing_table(Oid relation);
bool is_populated(Oid relation);
// Keeps those answers current. Called once, when the library loads; it may raise.
void follow_class_changes();
void set_populated(Oid view, bool populated);
// The schema ivm, and its functions and types by name. InvalidOid if the installed version has no such thing.
Oid own_schema();
Oid own_function(const char* name);
Oid own_type(const char* name);

// The view, plain or materialized, that a rule defines. InvalidOid for any other rule.
Oid relation_of_rule(Oid rule);
// The incremental views whose definitions use an object, directly or through plain views, functions and operators.
std::set<Oid> views_using(Oid catalog, Oid object);
std::vector<Oid> all_views();
// The relations that the query of a view, plain or materialized, names.
std::set<Oid> relations_in_rule_of(Oid view);
bool has_several_parents(Oid table);

}  // namespace ivm::catalog
