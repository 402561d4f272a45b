// Maintains all the views that a transaction's writes have reached, as it commits.
#pragma once

#include "maintain/as_owner.hpp"
#include "maintain/rebuild.hpp"

namespace ivm::maintain {

// Catches up the deferred views that were postponed, maintains the immediate ones, and appends to the log.
void maintain_before_commit();
// The same work for ivm.dry_run(). Call it in a subtransaction that will be rolled back. It keeps the captured changes
// and the list of postponed views, which the real commit needs.
void rehearse_commit();
// Maintains the immediate views although more changes will follow. Later maintenance then takes key locks out of the
// global order, which can deadlock. So the transaction must be committing, or must have locked out the other writers.
void maintain_immediate_views();

// Raises an error if a running statement has written rows of the view's tables that may not be captured yet.
void check_not_being_written(const catalog::View& view);

}  // namespace ivm::maintain
