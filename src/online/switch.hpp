// The last step of an online build, in which each view takes the place of its twin.
#pragma once

#include "online/twin.hpp"
#include "pg/lock_set.hpp"

namespace ivm::online {

// Every commit that changes the view or logs for the twin holds one of these locks, and so does every reader. Writers
// that have not begun to commit need not be waited for: they have captured what either definition reads.
std::vector<pg::Lock> locks_to_switch(const Twins& twins);

// Gives each view its twin's definition, files and backing tables. The twin must have caught up under those locks.
//
// It must be dropped in a later transaction. A commit is visible a moment before its invalidations are sent, so a
// writer could otherwise find the twin gone while its cache still has the old view, and would capture nothing.
void switch_to(const Twins& twins);

}  // namespace ivm::online
