// What the delta queries of one commit, catch-up, preview or read have in common.
#pragma once

#include "pg/config.hpp"
#include "query/overlay.hpp"
#include "rows/grouper.hpp"

namespace ivm::query {

// The deltas that a query reads, as the named relations d0, d1, ... One that it does not read may be null.
using Arguments = std::span<const rows::Delta>;

// What a query does when a table, partition or index that it opens is locked by someone else.
enum class LockWaits {
  kWait,
  kGiveUp,  // it fails with ERRCODE_LOCK_NOT_AVAILABLE after a few milliseconds
};

struct Context {
  LockWaits lock_waits = LockWaits::kWait;
  // Set when a query fails under kGiveUp. This distinguishes the short timeout from the user's own lock_timeout, which
  // has the same SQLSTATE and can end a wait for another writer.
  bool failed = false;
  // A change of more rows than this is planned by cost. A smaller one probes indexes.
  int batch_rows = pg::config().batch_rows;
  bool avoids_loops = false;  // see Workload::kSample
  // These two are for a read, which must not write the stores: the clock values to use instead of the stored ones, and
  // the changes that the queries must see as if they had been written.
  rows::Delta clock = {};
  Overlays overlays = {};

  bool is_batch(Arguments arguments) const {
    return std::any_of(arguments.begin(), arguments.end(),
                       [&](const rows::Delta& delta) { return delta && delta->size() > batch_rows; });
  }
};

}  // namespace ivm::query
