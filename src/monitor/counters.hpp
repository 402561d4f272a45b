// Counts of the work done for each view, shared by all sessions. Writers add to them without a lock.
#pragma once

#include "pg/error.hpp"

namespace ivm::monitor {

// In the order of the columns of ivm.counters().
enum Counter : size_t {
  kRuns,
  kRowsIn,
  kRowsOut,
  kMicroseconds,
  kRescans,
  kRebuilds,
  kOverdeleted,
  kRederived,
  kInserted,
  kRecomputedSteps,  // ivm.recomputed_steps() gives this one
  kCounters
};
using Tally = std::array<int64, kCounters>;

void add_to_counters(Oid view, const Tally& tally);
Tally read_counters(Oid view);
void drop_counters(Oid view);

// Words that are kept beside the counters, for the pool of workers. They start at 0.
inline constexpr size_t kSharedWords = 15;
std::span<pg_atomic_uint64> words_of_database();
std::span<pg_atomic_uint64> words_of_cluster();

}  // namespace ivm::monitor
