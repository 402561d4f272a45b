#include "catalog/access.hpp"

#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "pg/compat.hpp"

namespace ivm::catalog {

void check_may_write(const char* function) {
  pg::call(PreventCommandIfReadOnly, function);
  pg::call(PreventCommandIfParallelMode, function);
}

void check_incremental(Oid oid) {
  if (is_incremental(oid)) return;
  const std::string name = pg::class_row(oid) ? pg::relation_label(oid) : "relation " + std::to_string(oid);
  pg::raise(ERRCODE_WRONG_OBJECT_TYPE, name + " is not an incremental view",
            "Pass a view that is listed in ivm.views.");
}

void check_owner(Oid view) {
  if (pg::call(pg::owns_relation, view, GetUserId())) return;
  pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of materialized view " + pg::relation_label(view),
            "Run the statement as the view's owner, or as a member of that role.");
}

Oid view_argument(FunctionCallInfo fcinfo, const char* function) {
  if (!PG_ARGISNULL(0)) return PG_GETARG_OID(0);
  pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, std::string("the view that is passed to ") + function + " must not be null",
            "Pass a view that is listed in ivm.views.");
}

Oid owned_view(FunctionCallInfo fcinfo, const char* function) {
  const Oid oid = view_argument(fcinfo, function);
  check_incremental(oid);
  check_owner(oid);
  check_may_write(function);
  return oid;
}

ViewPtr readable_view(Oid oid, Unpopulated unpopulated) {
  check_incremental(oid);
  if (pg::call(pg_class_aclcheck, oid, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for materialized view " + pg::relation_label(oid),
              "Ask the view's owner to run GRANT SELECT ON " + pg::relation_sql(oid) + " TO " +
                  pg::quote(pg::call(GetUserNameFromId, GetUserId(), false)) + ".");
  }
  pg::call(LockRelationOid, oid, AccessShareLock);
  if (unpopulated == Unpopulated::kRefused && !is_populated(oid)) {
    refuse_if_suspended(oid);
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(oid) + " has not been populated", refresh_hint(oid));
  }
  return load_view(oid);
}

}  // namespace ivm::catalog
