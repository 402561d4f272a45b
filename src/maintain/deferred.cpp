#include "maintain/deferred.hpp"

#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "log/log_table.hpp"
#include "maintain/wake.hpp"
#include "pg/config.hpp"
#include "rows/grouper.hpp"

extern "C" {
#include "common/pg_prng.h"
}

namespace ivm::maintain {
namespace {

// The worker enforces ivm.max_backlog, even if no view has a lag and it would otherwise never run. So writers wake it
// at random, about this many times while they log that many bytes.
constexpr uint64 kWakeUpsPerMaxBacklog = 16;

bool dropped_consumer = false;

}  // namespace

void log_changes() {
  size_t written = 0;
  bool timed = false;
  const auto replaced = [&](Oid relation) {
    for (const bool only : {false, true}) {
      const rows::LayoutPtr layout = capture::layout_of({relation, only});
      if (!layout || !layout->logged) continue;
      written += log::append_replacement(relation);
      timed |= layout->timed;
    }
  };
  capture::take_unlogged(replaced, [&](const rows::Layout& layout, const rows::Delta& rows) {
    if (const rows::Delta netted = rows::cancel(rows)) written += log::append(layout, *netted);
    timed |= layout.timed;
  });
  const uint64 bytes_per_wake_up = static_cast<uint64>(pg::config().max_backlog) * 1024 / kWakeUpsPerMaxBacklog;
  if (written > 0 && (timed || pg_prng_uint64(&pg_global_prng_state) % bytes_per_wake_up < written)) wake_worker();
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

void save_position(const catalog::View& view) {
  // Assign a transaction ID now. The cursor must record it, so that this transaction's later writes count as unread.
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

void trim_all_logs() {
  for (const Oid relation : log::logged_relations()) trim_log(relation);
}

void drop_positions(Oid view, Subscriptions subscriptions) {
  if (!log::has_log_tables()) return;
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(view)) {
    if (position.is_subscription() && subscriptions == Subscriptions::kKeep) continue;
    position.erase();
    dropped_consumer = true;
  }
}

void trim_after_drops() {
  if (!std::exchange(dropped_consumer, false) || !log::has_log_tables() ||
      !TransactionIdIsValid(GetTopTransactionIdIfAny()))
    return;
  const pg::LatestSnapshot snapshot;
  trim_all_logs();
}

}  // namespace ivm::maintain
