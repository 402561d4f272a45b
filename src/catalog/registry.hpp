// Recognizes incremental views, their backing tables, and the extension's own objects. There is no table that lists the
// views: a view is known by its access method in pg_class.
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
// Registers the callback that invalidates the cache behind the four functions above. It is called once, when the
// library loads. It raises server errors, so call it inside pg::call.
void follow_class_changes();
void set_populated(Oid view, bool populated);
// The schema ivm, and its functions and types by name. InvalidOid if the installed version has no such thing.
Oid own_schema();
Oid own_function(const char* name);
Oid own_type(const char* name);

// Every incremental view of this database, populated or not.
std::vector<Oid> all_views();
// Whether the table inherits directly from more than one table.
bool has_several_parents(Oid table);

}  // namespace ivm::catalog
