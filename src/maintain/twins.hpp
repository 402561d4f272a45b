// Removes a twin (catalog/twins.hpp) with its places in the log, when its build has ended in any way.
#pragma once

#include "pg/lock_set.hpp"

namespace ivm::maintain {

// The name of the internal subscription by which a build follows the changes of its view, or of its twin.
std::string build_subscription(Oid relation);

// Adds exclusive locks on a view or a twin, its backing tables and its position in the log.
void add_locks_on_stores(Oid view, std::vector<pg::Lock>& locks);

// Those locks for a twin, and for the twins that read it.
std::vector<pg::Lock> locks_to_drop(Oid twin);
// Drops all of those twins, and returns the tables that they read, which may no longer need their triggers. The caller
// must hold the locks. Writers wait for them, so trimming the log is left to a later transaction. It does nothing
// to a relation that is no twin.
std::set<Oid> drop_twin(Oid twin);
// The same, but it takes the locks, if that makes no writer wait for long. No value if they are busy.
std::optional<std::set<Oid>> try_drop_twin(Oid twin);

}  // namespace ivm::maintain
