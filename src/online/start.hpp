// The first steps of an online build, after which every write to a twin's tables is either in its rows or in the log.
#pragma once

#include "online/twin.hpp"
#include "pg/lock_set.hpp"
#include "pg/procedure.hpp"

namespace ivm::online {

// Gives the tables their triggers, waits for the writers that do not know of the twin, and then computes it. The twin
// must have been committed.
void capture_and_compute(pg::Procedure& procedure, const Twin& twin);

// These wait for the present holders of conflicting locks, with no lock and no snapshot of their own.
void outwait(pg::Procedure& procedure, const std::vector<pg::Lock>& locks);
void outwait_writers_of(pg::Procedure& procedure, const std::vector<Oid>& relations);

}  // namespace ivm::online
