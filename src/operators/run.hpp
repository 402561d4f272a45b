// The state of one run of a view's program. The driver (maintain/driver.hpp) makes it, and every operator receives it.
#pragma once

#include "monitor/counters.hpp"
#include "monitor/profile.hpp"
#include "operators/lock_modes.hpp"
#include "operators/pending_groups.hpp"
#include "query/context.hpp"
#include "store/damage.hpp"

namespace ivm::operators {

enum class Access {
  kWrite,     // steps take key locks, read the latest committed rows, and update their backing tables
  kReadOnly,  // steps only compute their deltas, under the reader's snapshot
};

// A move of the view's clock, from its stored values to those of another moment.
struct Tick {
  enum class To {
    kReader,       // the transaction's own now()
    kTransaction,  // the same, unless the stored moment is later and is not in the future
    kPresent,      // the time at which it has locked the clock
  };
  // What happens to the pervasive values, whose change may change every row.
  enum class Pervasive {
    kMove,
    kStay,
    kIgnore,  // they count as having had their new values all along, because the reader evaluates what reads them
  };
  To to;
  Pervasive pervasive = Pervasive::kMove;
};

// The groups whose deposits (store/escrow.hpp) a run adds to their rows.
enum class Settle {
  kChangedGroups,  // those that its own change reaches; a read adds none
  kFreeGroups,     // those, and all others that nobody is writing
  kAllGroups,      // all, waiting if it must; it then deletes the empty slots
};

// What a run does about deposits.
struct EscrowUse {
  Settle settle = Settle::kChangedGroups;
  bool may_deposit = false;
  // The view's change must be reported as if the deposits had been settled before. That is for a run that is rolled
  // back, since the view may then be left unwritten.
  bool hides_settling = false;
};

// What steps remember of a transaction's reads, besides the overlays. Both are by backing table.
struct EarlierReads {
  std::map<Oid, PendingGroups> groups;
  query::Overlays window_inputs;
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
  std::optional<Tick> tick{};
  TimestampTz stored_moment = 0;  // set by a tick that only reads
  EscrowUse escrow{};
  bool deposited = false, hid_settling = false;
  rows::Delta shown_rows{};         // the view's rows, once a step with shown groups has been built
  EarlierReads* earlier = nullptr;  // set for a read that later ones may continue

  // If it is set, a step may be computed anew once this has returned true: see operators/anew.hpp. It must lock the
  // view against other commits and lock all that the view reads, without waiting.
  std::function<bool()> try_lock_whole{};
  bool gave_up = false;  // the step that has just run has no delta to give
};

}  // namespace ivm::operators
