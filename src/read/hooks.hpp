// Reading your own writes.
//
// A view is brought up to date at commit, and a read never writes. So when its stored rows are not what the reader
// must see, the statement is planned again, for that one run, with a scan that answers from the view's query.
#pragma once

#include "pg/error.hpp"

namespace ivm::read {

void install_hooks();

// Whether the relation is an incremental view whose stored rows may not be the ones that this snapshot must see.
bool must_bypass(Oid view, Snapshot snapshot);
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
