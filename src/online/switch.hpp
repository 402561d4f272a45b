// The last step of an online build, in which the view takes the place of its twin.
#pragma once

#include "online/twin.hpp"
#include "pg/lock_set.hpp"

namespace ivm::online {

// Every commit that changes the view or logs for the twin holds one of these locks, and so does every reader. Writers
// that have not begun to commit need not be waited for: they have captured what either definition reads.
std::vector<pg::Lock> locks_to_switch(const Twin& twin);

// Gives the view the twin's definition, files and backing tables, and drops the twin. It must have caught up under
// those locks.
void switch_to(const Twin& twin);

}  // namespace ivm::online
