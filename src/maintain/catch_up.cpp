#include "maintain/catch_up.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "maintain/commit.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/errors.hpp"
#include "maintain/ticks.hpp"
#include "pg/before_commit.hpp"

namespace ivm::maintain {
namespace {

bool only_logged_changes = false;  // the state of OnlyLoggedChanges

// The views that catch up at commit, each with the subtransaction that first asked for that.
std::map<Oid, SubTransactionId>& postponed() {
  static auto* const instance = new std::map<Oid, SubTransactionId>;
  return *instance;
}

// Collects the deferred views beneath `view`. One goes to `indirect` if an immediate view lies between the two, and
// otherwise to `direct`.
void collect(const catalog::View& view, Views& direct, Views& indirect) {
  for (const Oid table : view.uses.tables) {
    const catalog::ViewPtr base = catalog::live_view(table);
    // A twin follows the stored rows of the real views that it reads, so that building it changes nothing else.
    if (!base || (view.twin_of != InvalidOid && base->twin_of == InvalidOid)) continue;
    if (base->deferred && !direct.emplace(std::pair(base->depth, table), base).second) continue;
    collect(*base, base->deferred ? direct : indirect, indirect);
  }
}

// A view, if it is deferred, and the deferred views beneath it. Those in `direct` catch up under one snapshot, the top
// one last.
struct Stack {
  explicit Stack(Oid oid) {
    const catalog::ViewPtr top = catalog::load_view(oid);
    collect(*top, direct, indirect);
    if (top->deferred) direct.emplace(std::pair(top->depth, oid), top);
  }

  Views all() const {
    Views views = direct;
    views.insert(indirect.begin(), indirect.end());
    return views;
  }

  // Whether a view in `direct` reads an immediate view that this transaction's commit has yet to change.
  bool waits_for_commit() const {
    std::set<Oid> changed = capture::changed_relations();
    for (const auto& [view, subtransaction] : postponed()) changed.insert(view);
    const auto awaits_rebuild = [](Oid relation) {
      const catalog::ViewPtr view = catalog::live_view(relation);
      return view && !view->deferred && view->label.damaged;
    };
    const auto is_behind = [&](Oid table) {
      const catalog::ViewPtr base = catalog::live_view(table);
      if (!base || base->deferred) return false;
      return std::ranges::any_of(base->clocks, [](Oid own) { return requested_tick(own).has_value(); }) ||
             std::ranges::any_of(base->upstream, awaits_rebuild) || std::ranges::any_of(changed, [&](Oid relation) {
               return relation != table && base->upstream.contains(relation);
             });
    };
    return std::any_of(direct.begin(), direct.end(), [&](const auto& entry) {
      return std::any_of(entry.second->uses.tables.begin(), entry.second->uses.tables.end(), is_behind);
    });
  }

  Views direct, indirect;
};

// Locks the views' positions in the log, and every relation that catching up opens. Returns the stack as it is under
// those locks.
Stack lock_stack(Oid top) {
  pg::acquire_all([&](std::vector<pg::Lock>& locks) {
    // Loading the views takes locks, which must be released before the wait.
    const pg::TransientLocks transient;
    const Views views = Stack(top).all();
    for (const auto& [order, view] : views) locks.push_back({log::position_lock(view->oid, ""), ExclusiveLock});
    for (const auto& [order, view] : views) {
      // TRUNCATE and table rewrites are not MVCC-safe, so they must finish before the snapshot is taken.
      pg::add_locks_on(view->upstream, AccessShareLock, locks);
      add_locks_to_maintain(*view, locks);
    }
  });
  return Stack(top);
}

std::optional<TimestampTz> earlier(std::optional<TimestampTz> a, std::optional<TimestampTz> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

// Since when the view has been behind its tables, or no value if it is up to date.
std::optional<TimestampTz> unread_since(const catalog::View& view, const std::optional<log::Position>& position) {
  if (!position || position->is_lost() || !position->error.empty()) return position ? position->moved_at : 0;
  std::optional<TimestampTz> since;
  for (const Oid table : view.uses.tables) since = earlier(since, log::first_unread(table, position->cursor));
  return since;
}

void apply_log(catalog::View& view, const std::optional<log::Position>& position) {
  Driver driver;
  Work work = logged_work(view, position);
  work.tick = {Tick::To::kTransaction};
  work.try_lock_whole = [&] { return try_lock_all_sources(view); };
  switch (work.readiness) {
    case Readiness::kUnmaintainable:
      pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "it cannot catch up while " + view.why_unmaintainable.value(),
                "Correct that, and call ivm.refresh() again. The log keeps the changes meanwhile.");
    case Readiness::kNeedsRebuild:
      return rebuild(driver, view.oid);
    case Readiness::kReady:
      if (cheaper_to_rebuild(view, work) && try_lock_backing_tables(view)) return rebuild(driver, view.oid);
      save_position(view);
      if (driver.apply(view, std::move(work)) == Outcome::kApplied) return;
      warn_of_damage(view, Repair::kNow);
      return rebuild(driver, view.oid);
  }
}

// Brings one deferred view up to the fixed snapshot, and logs its own change for the deferred views above it.
void advance(Oid oid) {
  // A session that does not maintain the view may have loaded it while its backing tables were being replaced.
  if (catalog::is_populated(oid) && !catalog::load_view(oid)->stores) catalog::forget_view(oid);
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view || !view->deferred) return;
  const std::optional<log::Position> position = log::find_position(oid, "");
  if (!unread_since(*view, position) && (only_logged_changes || !clock_has_moved(*view))) return;
  const Activity activity = is_postponed(oid) ? Activity::kBeforeCommit : Activity::kCatchUp;
  with_view_named_in_errors(*view, activity, [&] { apply_log(*view, position); });
  log_changes();
  pg::LatestSnapshot::advance();
}

// Fixes the snapshot at the present, brings the deferred views directly beneath `top` up to it, and calls `work`.
void catch_up_together(Oid top, const std::function<void()>& work) {
  const Views views = lock_stack(top).direct;
  for (const auto& [order, view] : views) check_not_being_written(*view);
  // The views will change from a state that this transaction's own snapshot may not have seen.
  if (IsolationUsesXactSnapshot()) capture::note_moved();
  const pg::LatestSnapshot snapshot;
  log_changes();
  const pg::LatestSnapshot::Fixed fixed;
  for (const auto& [order, view] : views) {
    if (view->oid != top) advance(view->oid);
  }
  work();
  // Queries see a partition as soon as it is attached, whatever their snapshot.
  pg::call(AcceptInvalidationMessages);
  for (const auto& [order, view] : views) {
    if (!view->is_stale() || catalog::load_view(view->oid)->upstream == view->upstream) continue;
    pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE,
              "a table of incremental view " + pg::relation_label(view->oid) +
                  " gained or lost a partition while the view was catching up",
              "Retry the transaction.");
  }
}

void catch_up_or_postpone(Oid view) {
  if (!Stack(view).waits_for_commit()) return catch_up_together(view, [&] { advance(view); });
  pg::expect_work_at_commit(view);
  postponed().emplace(view, GetCurrentSubTransactionId());
}

// Catches up the postponed views from the bottom up, and before each one maintains the immediate views. `later` holds
// views that the caller will catch up afterwards, so the locks for them are taken now. `rebuilt` is skipped, because
// the caller is about to rebuild it.
void catch_up_in_commit_order(Views later, Oid rebuilt) {
  Views views;
  for (const auto& [oid, subtransaction] : postponed()) {
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view || !view->deferred || oid == rebuilt) continue;
    views.emplace(std::pair(view->depth, oid), view);
    later.merge(lock_stack(oid).all());
  }
  std::set<Oid> catching_up;
  for (const auto& [order, view] : later) catching_up.insert(view->oid);
  const CommitLocks locks(catching_up);
  for (const auto& [order, view] : views) {
    maintain_immediate_views();
    catch_up_together(view->oid, [oid = view->oid] { advance(oid); });
  }
}

}  // namespace

std::optional<TimestampTz> behind_since(const catalog::View& view) {
  Views beneath;
  collect(view, beneath, beneath);
  std::optional<TimestampTz> since = unread_since(view, log::find_position(view.oid, ""));
  for (const auto& [order, base] : beneath)
    since = earlier(since, unread_since(*base, log::find_position(base->oid, "")));
  return since;
}

std::set<Oid> clocks_moved_by(const catalog::View& view) {
  std::set<Oid> clocks = view.clocks;
  for (const auto& [order, own] : Stack(view.oid).all()) {
    clocks.insert(own->clocks.begin(), own->clocks.end());
    if (has_clock(*own)) clocks.insert(own->oid);
  }
  return clocks;
}

bool has_changes_after(const catalog::View& view, const log::Cursor& cursor) {
  return std::ranges::any_of(Stack(view.oid).all(), [&](const auto& entry) {
    return std::ranges::any_of(entry.second->uses.tables,
                               [&](Oid table) { return log::first_unread(table, cursor).has_value(); });
  });
}

OnlyLoggedChanges::OnlyLoggedChanges() : active_(only_logged_changes, true) {}

void catch_up(Oid view) {
  const Stack stack = lock_stack(view);
  if (!only_logged_changes) {
    request_ticks_beneath(*catalog::load_view(view));
    for (const auto& [order, base] : stack.all()) request_ticks_beneath(*base);
  }
  for (const auto& [order, base] : stack.indirect) catch_up_or_postpone(base->oid);
  if (catalog::is_deferred(view) && !stack.waits_for_commit()) return catch_up_or_postpone(view);
  for (const auto& [order, base] : stack.direct) catch_up_or_postpone(base->oid);
}

// This serves a build, which cannot be postponed, so it maintains the immediate views now if it has to. The command has
// locked the view anyway, so it does no harm that writers also wait for its key locks.
void with_sources_caught_up(Oid view, const std::function<void()>& work) {
  const Stack stack = lock_stack(view);
  if (catalog::load_view(view)->twin_of != InvalidOid) return catch_up_together(view, work);
  for (const auto& [order, base] : stack.all()) request_ticks_beneath(*base);
  for (const auto& [order, base] : stack.indirect) catch_up_or_postpone(base->oid);
  if (stack.waits_for_commit()) {
    catch_up_in_commit_order(stack.all(), view);
    maintain_immediate_views();
  }
  catch_up_together(view, work);
}

void catch_up_now(Oid view) {
  with_sources_caught_up(view, [&] { advance(view); });
}

bool is_postponed(Oid view) { return postponed().contains(view); }

bool has_postponed() { return !postponed().empty(); }

void finish_postponed() {
  if (has_postponed()) catch_up_in_commit_order({}, InvalidOid);
}

void forget_postponed(SubTransactionId subtransaction) {
  std::erase_if(postponed(), [&](const auto& entry) { return entry.second >= subtransaction; });
}

}  // namespace ivm::maintain
