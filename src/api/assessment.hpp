// Finds everything that would refuse or slow down an incremental view, without creating one. It follows the checks of
// CREATE: those of the server, of ddl/views.cpp and of ddl/lifecycle.cpp.
#pragma once

#include "pg/error.hpp"

namespace ivm::api {

struct Finding {
  std::string kind;
  std::vector<ObjectAddress> objects;  // none if it is about the query itself
  std::string message;                 // follows "the view": `cannot use the volatile function random()`
  std::string remedy;
};

// The findings for a view that the current user would create, the refusals first. `select` is parsed from `sql`, and
// not yet analysed. Call it in a subtransaction, whose rollback releases the locks.
std::vector<Finding> assess(RawStmt* select, const std::string& sql);

}  // namespace ivm::api
