// The one way to run a view's program. A commit, a catch-up, a preview and a read of one's own writes all come here.
//
// A caller first asks for the view's Work, which says whether the program may run at all. The driver then runs it as
// the view's owner, under the view's settings, and reports what it did. Locking the relations comes before all that,
// and is the caller's job: see maintain/commit_locks.hpp.
#pragma once

#include "capture/changes.hpp"
#include "log/positions.hpp"
#include "operators/program.hpp"

namespace ivm::maintain {

using operators::ClockLag;
using operators::Contents;
using operators::Settle;
using operators::Tick;

inline bool has_clock(const catalog::View& view) { return view.plan.clock != plan::kConstant; }

enum class Readiness {
  kReady,
  kNeedsRebuild,    // a backing table is missing, the view is damaged, or some changes were not recorded
  kUnmaintainable,  // see View::why_unmaintainable
};

// Whether changes can be applied to the view, as far as can be told without looking at them.
Readiness readiness_of(const catalog::View& view);
// Whether the stored rows must be rebuilt, regardless of whether the owner has the rights to do that.
bool needs_rebuild(const catalog::View& view);

// What it takes to bring a view up to date.
struct Work {
  Readiness readiness;
  std::vector<rows::Delta> deltas = {};       // if it is ready: those of its Scan steps, by position
  std::optional<Tick> tick = {};              // it is ignored if the view has no clock
  std::function<bool()> try_lock_whole = {};  // see operators::Run
  operators::EscrowUse escrow = {};
};
// From what this transaction has captured since the view was last maintained or built.
Work captured_work(catalog::View& view);
// From the pending deltas of the views beneath, and from what this transaction has captured since `captured`, unless
// that is null.
using Deltas = std::map<Oid, rows::Delta>;
Work pending_work(catalog::View& view, const Deltas& beneath, const capture::Mark* captured);
// From the log, for a deferred view. No position means that the view has lost its place there.
Work logged_work(catalog::View& view, const std::optional<log::Position>& position);

enum class Outcome {
  kApplied,
  kDamaged,  // the stored rows did not match the change, so the view must be rebuilt
};

// One driver serves all the views of a commit, which share its budget of key locks.
class Driver {
 public:
  explicit Driver(query::LockWaits lock_waits = query::LockWaits::kWait);

  // Applies work that is ready. The view's own change is captured for whatever reads the view.
  [[nodiscard]] Outcome apply(catalog::View& view, Work work);
  // The same, but the view's change goes to `observe` instead.
  [[nodiscard]] Outcome apply(catalog::View& view, Work work, rows::Consumer observe);
  // Computes the view from its tables. Its backing tables must be empty.
  [[nodiscard]] Outcome build(catalog::View& view, Contents contents, Tick tick);
  // The change that apply() would make, computed under a reader's snapshot without writing or locking anything.
  // No value if the view has a step that cannot do that. Call it first for the views beneath.
  std::optional<rows::Delta> pending_delta(catalog::View& view, Work work, Snapshot snapshot);
  // The sum of the pending deltas that it has computed, by table.
  const query::Overlays& pending_rows() const { return queries_.overlays; }
  // After this, each pending delta of a view follows on from those before, for as long as can_read_more() holds.
  void prepare_for_more_reads() { earlier_.emplace(); }
  bool can_read_more() const;
  // The clock values from which the last pending delta starts. Under Tick::Pervasive::kIgnore the pervasive ones are
  // the reader's, and the others are the stored ones.
  const rows::Delta& clock_values() const { return clock_before_; }
  // What a tick would do to a view that has a clock and is ready, as the active snapshot sees it.
  ClockLag clock_lag(catalog::View& view, Tick tick, ClockLag::Detail detail);

  // Whether an error came from a query that was not allowed to wait for a lock.
  bool gave_up(const ErrorData& error) const {
    return error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && queries_.failed;
  }

 private:
  using Action = pg::Callback<void(operators::Program&, operators::Run&, rows::Consumer)>;
  Outcome write(catalog::View& view, rows::Consumer observe, Action action);
  void read(catalog::View& view, Work work, pg::Callback<void(operators::Program&, operators::Run&)> action);

  query::Context queries_;
  operators::LockBudget lock_budget_;
  rows::Delta clock_before_;
  std::optional<operators::EarlierReads> earlier_;
};

}  // namespace ivm::maintain
