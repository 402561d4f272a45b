#include "api/lifecycle.hpp"

#include "api/feed.hpp"
#include "capture/changes.hpp"
#include "catalog/advice.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "frontend/context.hpp"
#include "maintain/commit.hpp"
#include "render/explain.hpp"

namespace ivm::api {

int max_views_per_table = 0;

namespace {

// Waits for all writers of the relations. They take the relations in any order, so holding one while waiting for
// another could deadlock with them: in that case let go, and start with the other.
void lock_together(std::vector<Oid> relations) {
  constexpr int kRounds = 200, kPolls = 20, kPollMicroseconds = 500;
  const auto poll = [](Oid relation) {
    for (int i = 0; i < kPolls; ++i) {
      if (pg::call(ConditionalLockRelationOid, relation, ShareRowExclusiveLock)) return true;
      pg_usleep(kPollMicroseconds);
    }
    return false;
  };
  for (int round = 0; round < kRounds && !relations.empty(); ++round) {
    pg::call(LockRelationOid, relations[0], ShareRowExclusiveLock);
    const auto busy = std::find_if_not(relations.begin() + 1, relations.end(), poll);
    if (busy == relations.end()) return;
    std::for_each(relations.begin(), busy, [](Oid held) { pg::call(UnlockRelationOid, held, ShareRowExclusiveLock); });
    std::rotate(relations.begin(), busy, busy + 1);
    pg::check_interrupts();
  }
  for (const Oid relation : relations) pg::call(LockRelationOid, relation, ShareRowExclusiveLock);
}

void admit_source(Oid source) {
  if (!catalog::is_populated(source)) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(source) + " has not been populated",
              "Use the REFRESH MATERIALIZED VIEW command on it first.");
  }
  frontend::admit_storage(source);
}

}  // namespace

void populate(Oid oid, Rows rows, bool capturing) {
  pg::call(CommandCounterIncrement);
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_row_security(*view);
  if (const auto privilege = catalog::missing_privilege(*view)) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "permission denied: the owner of incremental view " + pg::relation_label(oid) + " needs " + *privilege);
  }
  if (!capturing) lock_together(catalog::sources_of(*view));
  pg::call(LockRelationOid, oid, ExclusiveLock);
  std::vector<Oid> busy;
  for (const Oid source : catalog::sources_of(*view, capturing ? AccessShareLock : ShareRowExclusiveLock)) {
    admit_source(source);
    catalog::ensure_triggers(source);
    if (!capturing) pg::call(CacheInvalidateRelcacheByRelid, source);
    // A statement that is still running has written rows that the build will see, and will report them afterwards.
    if (pg::is_being_written(source)) busy.push_back(source);
  }
  if (!catalog::is_populated(oid)) catalog::set_populated(oid, true);
  catalog::align_parts(oid);
  maintain::build_for_command(*view, rows == Rows::kEmpty);
  for (const Oid source : busy) {
    for (const Oid scanned : pg::with_ancestors(source)) capture::note_replaced(scanned);
  }
  if (rows == Rows::kEmpty) {
    record_for_subscribers(oid, 1);
    capture::note_replaced(oid);
  }
  for (const Oid reader : catalog::views_using(RelationRelationId, oid)) resume(reader);
}

void resume(Oid view) {
  if (!catalog::is_suspended(view)) return;
  // Two transactions may each remove one of the last two obstacles. The second must see the work of the first.
  pg::call(LockRelationOid, view, AccessExclusiveLock);
  const auto ready = [&] { return catalog::is_suspended(view) && !catalog::obstacle(*catalog::load_view(view)); };
  if (!ready()) return;
  lock_together(catalog::sources_of(*catalog::load_view(view)));
  if (!ready()) return;
  record_for_subscribers(view, -1);
  catalog::truncate(view);
  populate(view, Rows::kEmpty, false);
}

void exclude_writers(const std::set<Oid>& views) {
  // Writers reach the views above too, and through the views below.
  std::set<Oid> above, below, tables;
  for (std::vector<Oid> pending(views.begin(), views.end()); !pending.empty();) {
    const Oid view = pending.back();
    pending.pop_back();
    if (!(catalog::is_populated(view) || catalog::is_suspended(view)) || !above.insert(view).second) continue;
    for (const Oid reader : catalog::views_using(RelationRelationId, view)) pending.push_back(reader);
  }
  for (std::vector<Oid> pending(above.begin(), above.end()); !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    if (!catalog::is_incremental(relation)) {
      tables.insert(relation);
    } else if (below.insert(relation).second) {
      for (const Oid source : tables_beneath(relation)) pending.push_back(source);
    }
  }
  lock_together({tables.begin(), tables.end()});
}

std::set<Oid> tables_named_by(Oid view) {
  std::set<Oid> result, seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    for (const Oid used : catalog::relations_in_rule_of(current)) {
      if (!seen.insert(used).second) continue;
      const char kind = pg::call(get_rel_relkind, used);
      if (kind == RELKIND_VIEW) pending.push_back(used);
      if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_MATVIEW) result.insert(used);
    }
  }
  return result;
}

std::set<Oid> tables_beneath(Oid view) {
  std::set<Oid> result;
  for (const Oid named : tables_named_by(view)) {
    for (const Oid table : pg::with_descendants(named)) result.insert(table);
  }
  return result;
}

void check_views_per_table(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    if (std::ssize(catalog::views_using(RelationRelationId, table)) <= max_views_per_table) continue;
    pg::raise(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
              pg::relation_label(table) + " cannot have more than " + std::to_string(max_views_per_table) +
                  " incremental views",
              "Each commit locks all of them. Merge some views, or raise ivm.max_views_per_table together with "
              "max_locks_per_transaction.");
  }
}

void advise(const catalog::View& view) {
  const std::string name = "incremental view " + pg::relation_label(view.oid);
  for (const std::string& step : render::whole_recomputes(view.plan)) {
    pg::notify(NOTICE, name + " recomputes one stratum in full on every change to it: " + step, "See ivm.explain().");
  }
  for (const std::string& statement : catalog::missing_indexes(view)) {
    pg::notify(NOTICE, name + " has to scan a table for want of this index: " + statement);
  }
}

}  // namespace ivm::api
