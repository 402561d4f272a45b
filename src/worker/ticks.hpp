// When the worker moves the clock of a view.
#pragma once

#include "catalog/view.hpp"
#include "log/cursor.hpp"

namespace ivm::worker {

struct TickPlan {
  bool due = false;
  int64 crossing_rows = 0;  // how many rows have crossed a threshold, if that is known
};

// Whether a tick is worth a transaction. It is not while no clock value has changed, or no row has crossed a bound.
TickPlan plan_tick(catalog::View& view);
// Makes the commit tick an immediate view.
void request_tick(const catalog::View& view);

// Where the log ended when the worker last moved each clock.
//
// A catch-up moves the clocks beneath its view, which puts the other deferred views above them behind. If those moved
// the clocks in their turn, the views would keep each other busy for ever, and no throttle would apply.
class LastTicks {
 public:
  // Call it once this transaction has ticked an immediate view, or has caught a deferred one up.
  void note(const catalog::View& view);
  // Whether nothing has been logged for a deferred view since all its clocks last moved. It then equals its query at
  // that moment as soon as it has applied the log.
  bool explain_backlog_of(const catalog::View& view) const;

 private:
  std::map<Oid, log::Cursor> cursors_;
};

// Keeps the work that the clock causes for an idle view well under 1% of a core. Rows that cross a threshold must be
// maintained sooner or later, so beyond a short rest only one row's share of that work counts. If more did, a longer
// rest would bring more rows, and those a longer rest, without end.
class TickThrottle {
 public:
  TickThrottle();
  // How long to leave the view alone, in microseconds, after the work since this object was made. Up to `short_rest`,
  // all of that work counts.
  int64 rest(int64 crossing_rows, int64 short_rest) const;

 private:
  int64 start_;
};

// How long a tick of an immediate view waits for a lock. Writers queue behind a tick that waits, so it starts with
// little patience, and has more only after it has failed.
class TickPatience {
 public:
  // Sets lock_timeout for the rest of the transaction.
  void apply() const;
  void note_success() { milliseconds_ = std::max(milliseconds_ - 1, kLeast); }
  // Returns how long to wait before the next attempt, in microseconds.
  int64 note_timeout();

 private:
  static constexpr int kLeast = 2, kMost = 32;
  int milliseconds_ = kLeast;
};

}  // namespace ivm::worker
