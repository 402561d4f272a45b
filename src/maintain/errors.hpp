// Rewords the errors of work that runs as a view's owner. Such an error must say which view failed and what to do
// about it, and must not quote rows that the current user cannot read.
#pragma once

#include "catalog/view.hpp"
#include "rows/rows.hpp"

namespace ivm::maintain {

// When the view was being maintained. This decides the hint.
enum class Activity {
  kCommit,        // maintenance at COMMIT or PREPARE TRANSACTION, where an error rolls the transaction back
  kBeforeCommit,  // work that the commit requires, done in a statement or ahead of the commit's last pass
  kCatchUp,       // a deferred view applies the log, for ivm.refresh() or for the worker
  kBuild,         // a DDL command computes the view from scratch
};

// Runs `work`, which maintains the view. An error in it gets the view's name and a hint, and loses any value that the
// current user may not read. The view is also dropped from the session's cache.
void with_view_named_in_errors(const catalog::View& view, Activity activity, pg::Callback<void()> work);
// The same for a DDL command that builds the view, which stays cached.
void with_build_errors(const catalog::View& view, pg::Callback<void()> work);
// For work that only reads. An error is left as it is if the user may see all of it. Otherwise it loses its values, and
// says that the view could not be read, or whatever else `verb` says. Calls may nest, as when a view reads another.
void with_redacted_errors(const catalog::View& view, const char* verb, pg::Callback<void()> work);

}  // namespace ivm::maintain
