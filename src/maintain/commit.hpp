// Maintains all the views that a transaction's writes have reached, as it commits.
#pragma once

#include "maintain/as_owner.hpp"
#include "maintain/rebuild.hpp"

namespace ivm::maintain {

// Catches up the deferred views that were postponed, maintains the immediate ones, and appends to the log.
void maintain_before_commit();
// The same work, in a subtransaction that the caller will roll back. What the real commit needs is left in place.
void rehearse_commit();
// Maintains the immediate views when more changes are to follow. The transaction then holds key locks out of their
// order, so it must be committing, or have locked the writers out. Otherwise its next wait may be a deadlock.
void maintain_immediate_views();

// Raises an error if a running statement has written rows of the view's tables that may not be captured yet.
void check_not_being_written(const catalog::View& view);

}  // namespace ivm::maintain
