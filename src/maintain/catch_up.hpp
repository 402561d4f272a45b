// Brings deferred views up to date. A deferred view runs the same program as an immediate one, but takes its changes
// from the log, and reads all its tables under one snapshot.
//
// Catching up takes no key locks, so it can run in the middle of a transaction. Maintaining an immediate view does take
// them, and so must wait for the commit. A deferred view that needs this transaction's change to an immediate view is
// therefore postponed: it catches up at the commit too.
#pragma once

#include "catalog/view.hpp"
#include "log/cursor.hpp"

namespace ivm::maintain {

// Brings the deferred views beneath `view`, and `view` itself if it is deferred, up to the present under one snapshot.
// Those that read an immediate view which this transaction has yet to maintain are postponed. The immediate views
// among them, and `view` itself if it is one, tick at the commit.
void catch_up(Oid view);
// Takes a snapshot of the present, brings the deferred views beneath `view` up to it, and calls `work` under it.
void with_sources_caught_up(Oid view, const std::function<void()>& work);
// Like catch_up() for a deferred view, but it postpones nothing. The caller must have locked out the writers beneath.
void catch_up_now(Oid view);
// The time of the oldest change that catch_up() would apply, or no value if there is none.
std::optional<TimestampTz> behind_since(const catalog::View& view);

// The views whose clocks catch_up() moves.
std::set<Oid> clocks_moved_by(const catalog::View& view);
// Whether the log has anything after the cursor for the view, or for a deferred view beneath it.
bool has_changes_after(const catalog::View& view, const log::Cursor& cursor);

// While one exists, a catch-up moves only the clocks of the deferred views that have changes to apply.
class OnlyLoggedChanges {
 public:
  OnlyLoggedChanges();

 private:
  pg::Override<bool> active_;
};

// Whether the view will catch up at commit. Until then, this transaction reads it by running its query.
bool is_postponed(Oid view);
bool has_postponed();
// Catches up the postponed views. The commit calls it.
void finish_postponed();
// Forgets what a subtransaction and its children have postponed.
void forget_postponed(SubTransactionId subtransaction);

}  // namespace ivm::maintain
