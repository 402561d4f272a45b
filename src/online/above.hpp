// Decides how the immediate views above a build get its difference. They apply a small one in the switch, while writers
// wait. For a large one they get twins of their own, which are computed from the build's twin and switched with it.
#pragma once

#include "maintain/commit_locks.hpp"
#include "online/twin.hpp"

namespace ivm::online {

// The live views that a change to the view reaches within its commit.
maintain::Views immediate_views_above(Oid view);

// Whether those views would have to process more than ivm.max_switch_rows for a difference of this many rows.
bool is_too_large_for_switch(Oid view, int64 difference);

// Whether the immediate views above the first twin's view are still `above`, and all the twins can still be used.
bool is_unchanged(const std::set<Oid>& above, const Twins& twins);

// Creates the twin of a view above, and adds it to the others. Returns false if the view is no longer live, and raises
// an error if it cannot have a twin.
bool add_twin_above(Oid view, Twins& twins, Names& names);

}  // namespace ivm::online
