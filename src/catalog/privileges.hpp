// Lists the privileges that maintenance needs and a view's owner lacks.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

struct MissingPrivilege {
  ObjectAddress object;
  std::string label;  // for a message: TRIGGER on "sale"
  std::string hint;   // a sentence with the GRANT statement
};

// `named` has the relations that the view's query names itself. The view need not exist: if it has no OID, the
// privileges on it and on its schema are left out.
std::vector<MissingPrivilege> missing_privileges(const View& view, const std::set<Oid>& named);

}  // namespace ivm::catalog
