// What a reader must add to a view's stored rows: the effect of its transaction's own writes, of the deposits in the
// view's escrow, and of the time between the view's stored clock and its own. It is computed without writing or keeping
// any lock.
#pragma once

#include "catalog/view.hpp"
#include "query/pending_rows.hpp"

namespace ivm::read {

struct Pending {
  std::shared_ptr<query::PendingRows> rows = {};  // null if there are none
  // If it is set, it is one row with the clock values from which those rows start. The output columns that depend on
  // those must first be evaluated again for each stored row: see plan::PervasiveReads.
  rows::Delta clock = {};

  bool empty() const { return !rows && !clock; }
};

// Returns whether the snapshot can read the view's backing tables, without waiting. A rebuild truncates them, which is
// not MVCC-safe. Call it within a pg::TransientLocks.
bool lock_backing_tables(const catalog::View& view, Snapshot snapshot);

// What turns the stored rows which `snapshot` sees into the query's rows under it. No value if that cannot be known
// cheaply; the view must then be answered from its query.
std::optional<Pending> find_pending(Oid view, Snapshot snapshot);

}  // namespace ivm::read
