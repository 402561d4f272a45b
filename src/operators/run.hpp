// The state of one run of a view's program. The driver (maintain/driver.hpp) makes it, and every operator receives it.
#pragma once

#include "monitor/counters.hpp"
#include "monitor/profile.hpp"
#include "operators/lock_modes.hpp"
#include "query/context.hpp"
#include "store/damage.hpp"

namespace ivm::operators {

enum class Access {
  kWrite,     // steps take key locks, read the latest committed rows, and update their backing tables
  kReadOnly,  // steps only compute their deltas, under the reader's snapshot
};

struct Run {
  Access access;
  // These two are shared with the other views of the same commit.
  query::Context& queries;
  LockBudget& lock_budget;

  monitor::Profile profile;
  monitor::Tally tally{};
  store::Damage damage{};
  // The delta of each step, by its position. At first only the Scan steps have one.
  std::vector<rows::Delta> deltas{};
};

}  // namespace ivm::operators
