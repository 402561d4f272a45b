// Removes a twin (catalog/twins.hpp) with its places in the log, when its build has ended in any way.
#pragma once

#include "pg/lock_set.hpp"

namespace ivm::maintain {

// The name of the internal subscription by which a build follows the changes of its view, or of its twin.
std::string build_subscription(Oid relation);

// Adds exclusive locks on a view or a twin, its backing tables and its position in the log.
void add_locks_on_stores(Oid view, std::vector<pg::Lock>& locks);

// The caller must hold those locks. Writers wait for them, so trimming the log is left to a later transaction.
void drop_twin(Oid twin);
// Takes the locks if that makes no writer wait for long, and drops the twin. Returns the tables that it read, which may
// no longer need their triggers, or no value if it is busy.
std::optional<std::set<Oid>> try_drop_twin(Oid twin);

}  // namespace ivm::maintain
