// The locks that a command takes before it changes a view.
//
// Whoever has locked something beneath a view may need the view in order to commit or to catch up. So a command must
// not hold the view while it waits for anything beneath, nor the other way round. It collects all its locks with these
// functions, and takes them at once with pg::acquire_all.
#pragma once

#include "pg/lock_set.hpp"

namespace ivm::ddl {

// Whether the view's owner has TRIGGER on all of its tables, which is the right to make their writers wait. A role
// without it can still own an unpopulated or suspended view.
bool owner_may_block_writers(Oid view);

// Adds the locks that wait for writers and block new ones, on every table whose writers' commits reach one of the
// views, or a view above them.
void add_locks_against_writers_beneath(const std::set<Oid>& views, std::vector<pg::Lock>& locks);
// Takes those locks. A command calls this before it locks anything that the writers' commits need. Otherwise it would
// deadlock with them if its transaction later had to wait for them.
void exclude_writers(const std::set<Oid>& views);

// Adds the locks that a build of the view needs beneath it: on the relations at any depth, and if the view is or
// becomes deferred, on the log positions of the deferred views that catch up for it.
void add_locks_to_build(Oid view, bool deferred, std::vector<pg::Lock>& locks);

}  // namespace ivm::ddl
