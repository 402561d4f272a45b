// Reads of a view whose stored rows are not what the reader must see, because of its own writes or because time has
// passed.
//
// A read never writes. Instead the statement is planned again, for that one run, with a scan that adds the pending
// delta to the stored rows or answers from the view's query. A view whose clock moves continuously has a pending delta
// for most readers, so its scans are planned with an overlay (query/overlay.hpp) from the start.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

void install_hooks();

// Whether the relation is an incremental view whose stored rows may not be the ones that this snapshot must see.
bool must_bypass(Oid view, Snapshot snapshot);
// Whether this transaction may have written to a table whose changes reach the view.
bool written_by_this_transaction(Oid view);
// Whether the stored rows are unusable for this snapshot, even with a pending delta added. A refresh replaces them in a
// way that is not MVCC-safe, and so does a TRUNCATE or an ATTACH PARTITION beneath the view. Rows that await a repair
// or a postponed catch-up are unusable too.
bool refreshed_after(Oid view, Snapshot snapshot);

// While one exists, every view is answered from its query, so a deferred one reads as if it had caught up.
class AnswerFromQueries {
 public:
  AnswerFromQueries();

 private:
  pg::Override<bool> active_;
};

// While one exists, the view is read as it is stored, by any statement. REFRESH CONCURRENTLY runs statements of its
// own that compare the stored rows with new ones, and delete them by ctid.
class ConcurrentRefresh {
 public:
  explicit ConcurrentRefresh(Oid view);

 private:
  pg::Override<Oid> view_;
};

}  // namespace ivm::read
