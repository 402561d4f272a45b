#include "catalog/foreign_code.hpp"

namespace ivm::catalog {

std::optional<std::string> foreign_to(Oid role, Oid catalog, Oid object) {
  const Oid owner = pg::call([&] {
    return GetSysCacheOid1(get_object_catcache_oid(catalog), get_object_attnum_owner(catalog),
                           ObjectIdGetDatum(object));
  });
  if (pg::call(has_privs_of_role, owner, role)) return std::nullopt;
  const ObjectAddress address{catalog, object, 0};
  return std::string(pg::call(getObjectDescription, &address, false)) + ", which belongs to role \"" +
         pg::call(GetUserNameFromId, owner, false) + "\"";
}

}  // namespace ivm::catalog
