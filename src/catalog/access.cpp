#include "catalog/access.hpp"

#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"

namespace ivm::catalog {

void check_may_write(const char* function) {
  pg::call(PreventCommandIfReadOnly, function);
  pg::call(PreventCommandIfParallelMode, function);
}

void check_incremental(Oid oid) {
  if (catalog::is_incremental(oid)) return;
  const std::string name = pg::class_row(oid) ? pg::relation_label(oid) : "relation " + std::to_string(oid);
  pg::raise(ERRCODE_WRONG_OBJECT_TYPE, name + " is not an incremental view");
}

catalog::ViewPtr readable_view(Oid oid, bool must_be_populated) {
  check_incremental(oid);
  if (pg::call(pg_class_aclcheck, oid, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for materialized view " + pg::relation_label(oid));
  }
  pg::call(LockRelationOid, oid, AccessShareLock);
  if (must_be_populated && !catalog::is_populated(oid)) {
    catalog::refuse_if_suspended(oid);
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(oid) + " has not been populated",
              "Use the REFRESH MATERIALIZED VIEW command.");
  }
  return catalog::load_view(oid);
}

}  // namespace ivm::catalog
