#include "maintain/deferred.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "log/ledger.hpp"
#include "maintain/blame.hpp"
#include "maintain/commit.hpp"
#include "maintain/program.hpp"
#include "maintain/worker.hpp"

extern "C" {
#include "common/pg_prng.h"
}

namespace ivm::maintain {
namespace {

// Someone must enforce the cap even if every consumer is manual, so their writers wake the worker too: at random, and
// about this often while they fill the log to the cap.
constexpr uint64 kWakingsPerCap = 16;

bool dropped_consumer = false;

using Stack = std::map<std::pair<int, Oid>, catalog::ViewPtr>;

// The deferred views beneath `view`: `direct` if only deferred views lie between, else `indirect`.
void collect(const catalog::View& view, Stack& direct, Stack& indirect) {
  for (const Oid table : view.uses.tables) {
    const catalog::ViewPtr base = catalog::live_view(table);
    if (!base) continue;
    if (base->deferred && !direct.emplace(std::pair(base->depth, table), base).second) continue;
    collect(*base, base->deferred ? direct : indirect, indirect);
  }
}

void lock(Oid view) {
  // In the order of DDL, which holds a stronger lock on the view when it comes to the position.
  pg::call(LockRelationOid, view, RowExclusiveLock);
  log::lock_position(view, "");
  pg::call(AcceptInvalidationMessages);
  // A session that does not maintain the view loads it without waiting for its backing tables.
  if (catalog::is_populated(view) && !catalog::load_view(view)->stores) catalog::forget_view(view);
}

std::optional<TimestampTz> earlier(std::optional<TimestampTz> a, std::optional<TimestampTz> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

std::optional<TimestampTz> unread_since(const catalog::View& view, const std::optional<log::Position>& position) {
  if (!position || position->is_lost() || !position->error.empty()) return position ? position->moved_at : 0;
  std::optional<TimestampTz> since;
  for (const Oid table : view.uses.tables) since = earlier(since, log::first_unread(table, position->cursor));
  return since;
}

void advance(Oid oid) {
  const catalog::ViewPtr view = catalog::live_view(oid);
  if (!view || !view->deferred) return;
  const std::optional<log::Position> position = log::find_position(oid, "");
  if (!unread_since(*view, position)) return;
  const bool has_log = position && !position->is_lost();

  attribute_errors(*view, [&] {
    if (view->denial) pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "it cannot catch up while " + *view->denial);
    const auto from_log = [&](const capture::Layout& wanted) -> std::optional<Delta> {
      const Delta rows = std::make_shared<pg::Rows>(wanted.shape);
      const bool whole = log::read(wanted, position->cursor, log::Gaps::kMatter,
                                   [&](pg::Row row, int64 weight) { rows->put(row, weight); });
      return whole ? std::optional(cancel(or_null(rows))) : std::nullopt;
    };
    std::optional<std::vector<Delta>> deltas =
        has_log && view->stores ? Program::of(*view).gather(from_log) : std::nullopt;
    if (!deltas || Program::of(*view).cheaper_to_rebuild(*deltas)) return build(oid, false);
    save_position(*view);
    apply(*view, std::move(*deltas));
  });
  log_changes();
  pg::LatestSnapshot::advance();
}

}  // namespace

void log_changes() {
  size_t written = 0;
  bool timed = false;
  const auto replaced = [&](Oid relation) {
    for (const bool only : {false, true}) {
      const capture::LayoutPtr layout = capture::layout_of({relation, only});
      if (!layout || !layout->logged) continue;
      written += log::append_replacement(relation);
      timed |= layout->timed;
    }
  };
  capture::take_unlogged(replaced, [&](const capture::Layout& layout, const Delta& rows) {
    if (const Delta netted = cancel(rows)) written += log::append(layout, *netted);
    timed |= layout.timed;
  });
  const uint64 bytes_per_waking = static_cast<uint64>(max_backlog) * 1024 / kWakingsPerCap;
  if (written > 0 && (timed || pg_prng_uint64(&pg_global_prng_state) % bytes_per_waking < written)) wake_worker();
}

std::optional<TimestampTz> behind_since(const catalog::View& view) {
  Stack beneath;
  collect(view, beneath, beneath);
  std::optional<TimestampTz> since = unread_since(view, log::find_position(view.oid, ""));
  for (const auto& [order, base] : beneath)
    since = earlier(since, unread_since(*base, log::find_position(base->oid, "")));
  return since;
}

log::Backlog backlog_of(const log::Position& position) {
  log::Backlog backlog;
  if (position.is_subscription() && position.is_lost()) return backlog;
  for (const Oid relation : position.is_subscription() ? std::vector{position.view} : log::logged_relations()) {
    if (position.is_subscription() || catalog::views_using(RelationRelationId, relation).contains(position.view)) {
      log::add_backlog(relation, position.cursor, backlog);
    }
  }
  return backlog;
}

void at_one_moment(Oid oid, const std::function<void()>& work) {
  Stack direct, indirect;
  collect(*catalog::load_view(oid), direct, indirect);
  // An immediate view in between follows its bases only when it is maintained, which needs snapshots of its own.
  for (const auto& [order, view] : indirect) catch_up(view->oid);
  direct.emplace(std::pair(INT_MAX, oid), catalog::load_view(oid));
  const auto reads_immediate = [](const auto& entry) {
    const std::set<Oid>& tables = entry.second->uses.tables;
    return std::any_of(tables.begin(), tables.end(),
                       [](Oid table) { return catalog::is_incremental(table) && !catalog::is_deferred(table); });
  };
  if (std::any_of(direct.begin(), direct.end(), reads_immediate)) maintain_immediate_views();

  // TRUNCATE and rewrites ignore snapshots, so they must be over before ours is taken.
  for (const auto& [order, view] : direct) {
    for (const Oid table : view->upstream) pg::call(LockRelationOid, table, AccessShareLock);
  }
  for (auto& [order, view] : direct) {
    lock(view->oid);
    view = catalog::load_view(view->oid);
    check_not_being_written(*view);
  }
  // The views will change from a state that this transaction's own snapshot may not have seen.
  if (IsolationUsesXactSnapshot()) capture::note_moved();
  const pg::LatestSnapshot snapshot;
  log_changes();
  const pg::LatestSnapshot::Fixed fixed;
  for (const auto& [order, view] : direct) {
    if (view->oid != oid) advance(view->oid);
  }
  work();
  // Queries see a partition as soon as it is attached, whatever their snapshot.
  pg::call(AcceptInvalidationMessages);
  for (const auto& [order, view] : direct) {
    if (view->generation == 0 || catalog::load_view(view->oid)->upstream == view->upstream) continue;
    pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE,
              "the partitions beneath " + pg::relation_label(view->oid) + " changed while it was catching up",
              "Try again.");
  }
}

void catch_up(Oid view) {
  if (catalog::is_deferred(view)) return at_one_moment(view, [&] { advance(view); });
  Stack beneath;
  collect(*catalog::load_view(view), beneath, beneath);
  for (const auto& [order, base] : beneath) catch_up(base->oid);
}

void save_position(const catalog::View& view) {
  // The cursor must name this transaction, whose later writes it does not cover.
  pg::call(GetTopFullTransactionId);
  const std::optional<log::Position> old = log::find_position(view.oid, "");
  log::Position{view.oid, "", view.owner, log::Cursor::now(), log::Position::State::kActive, GetCurrentTimestamp(), ""}
      .save();
  pg::LatestSnapshot::advance();
  for (const Oid table : view.uses.tables) trim_log(table, old ? old->cursor : log::Cursor());
}

void trim_log(Oid relation, const log::Cursor& after) {
  std::vector<log::Cursor> cursors;
  for (const log::Position& position : log::positions_of(relation)) {
    if (position.is_subscription() && !position.is_lost()) cursors.push_back(position.cursor);
  }
  for (const Oid reader : catalog::views_using(RelationRelationId, relation)) {
    const auto position =
        catalog::is_deferred(reader) && catalog::is_populated(reader) ? log::find_position(reader, "") : std::nullopt;
    if (position) cursors.push_back(position->cursor);
  }
  log::trim(relation, cursors, after);
}

void drop_positions(Oid view, bool subscriptions) {
  if (!log::has_ledgers()) return;
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(view)) {
    if (position.is_subscription() && !subscriptions) continue;
    position.erase();
    dropped_consumer = true;
  }
}

void trim_after_drops() {
  if (!std::exchange(dropped_consumer, false) || !log::has_ledgers() ||
      !TransactionIdIsValid(GetTopTransactionIdIfAny()))
    return;
  const pg::LatestSnapshot snapshot;
  for (const Oid relation : log::logged_relations()) trim_log(relation);
}

}  // namespace ivm::maintain
