// Computes a view, with its present definition or a new one, while its writers and readers go on.
//
// The new rows are computed in a twin (catalog/twins.hpp), which is an ordinary deferred view, and the view is not
// touched until the last step. Each step is one transaction or several:
//
//   1. Create the twin. Writers that see it log their changes.                          online/twin.hpp
//   2. Create the triggers that are missing, wait for the writers that began before,    online/start.hpp
//      and compute the twin under one snapshot.
//   3. Let it catch up until little is left.                                            online/finish.hpp
//   4. If anything follows the view, compare the two.                                   online/difference.hpp
//   5. In the same transaction, lock both, catch up once more, and move the twin's      online/switch.hpp
//      files and backing tables to the view.
//
// Only steps 2 and 5 take locks that others need, and both use pg/patience.hpp. They hold them for milliseconds. If
// step 4 finds a difference that the immediate views above could not apply in that time, they get twins too
// (online/above.hpp), and the build goes back to step 3 with all of them.
//
// The twins are dropped at the end, also after an error. After a crash the worker drops them.
#pragma once

#include "ddl/definitions.hpp"
#include "pg/procedure.hpp"

namespace ivm::online {

// `define` runs in the first step, with the view locked for reading.
void build(pg::Procedure& procedure, Oid view, pg::Callback<ddl::Definition()> define);

}  // namespace ivm::online
