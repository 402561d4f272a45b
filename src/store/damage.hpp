// The mark that a view's stored rows do not follow from its tables, as when an IMMUTABLE function has changed its mind.
//
// An operator that finds a mismatch sets the mark and stops as soon as it can. Its delta and its backing table are then
// worthless, but every change that it has made to the view itself has been reported. Whoever runs the program takes the
// mark and rebuilds the view.
#pragma once

namespace ivm::store {

void note_damage();
bool is_damaged();
// Returns the mark and clears it. An error leaves it as it is, so a run also begins with this.
bool take_damage();

}  // namespace ivm::store
