#include "api/lifecycle.hpp"

#include "capture/changes.hpp"
#include "catalog/advice.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "frontend/context.hpp"
#include "maintain/commit.hpp"
#include "render/explain.hpp"

namespace ivm::api {
namespace {

// The tables that hold the view's rows, and the views that it reads.
std::vector<Oid> sources_of(const catalog::View& view) {
  std::set<Oid> all = view.uses.tables;
  for (const Oid table : view.uses.with_children) {
    for (const Oid child : pg::with_descendants(table)) all.insert(child);
  }
  std::vector<Oid> result(all.begin(), all.end());
  // A committing writer holds its tables while it waits for a view.
  std::stable_partition(result.begin(), result.end(), [](Oid source) { return !catalog::is_incremental(source); });
  return result;
}

// Waits for all writers of the relations. They take the relations in any order, so holding one while waiting for
// another could deadlock with them: in that case let go, and start with the other.
void exclude_writers(std::vector<Oid> relations) {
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

// A view can make a table's writers wait or fail, as a trigger can.
std::optional<std::string> missing_privilege(const catalog::View& view) {
  for (const Oid table : view.uses.tables) {
    if (pg::call(pg_class_aclcheck, table, view.owner, ACL_TRIGGER) != ACLCHECK_OK)
      return "TRIGGER on " + pg::relation_label(table);
    if (pg::call(pg_class_aclcheck, table, view.owner, ACL_SELECT) == ACLCHECK_OK) continue;
    for (const plan::Step& step : view.plan.steps) {
      const auto* scan = step.rel->as<algebra::Scan>();
      if (!scan || scan->table->oid != table) continue;
      const auto denied = [&](const algebra::Scan::Attribute& attribute) {
        return pg::call(pg_attribute_aclcheck, table, static_cast<AttrNumber>(attribute.number), view.owner,
                        ACL_SELECT) != ACLCHECK_OK;
      };
      if (pg::call(pg_attribute_aclcheck_all, table, view.owner, ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK ||
          std::any_of(scan->attributes.begin(), scan->attributes.end(), denied)) {
        return "SELECT on " + pg::relation_label(table);
      }
    }
  }
  return std::nullopt;
}

void set_populated(Oid view, bool populated) {
  pg::call(SetMatViewPopulatedState, static_cast<Relation>(pg::Table(view, NoLock)), populated);
}

}  // namespace

void populate(Oid oid, Rows rows, bool capturing) {
  pg::call(CommandCounterIncrement);
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (const auto privilege = missing_privilege(*view)) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE,
              "permission denied: the owner of incremental view " + pg::relation_label(oid) + " needs " + *privilege);
  }
  if (!capturing) exclude_writers(sources_of(*view));
  pg::call(LockRelationOid, oid, ExclusiveLock);
  std::vector<Oid> busy;
  for (const Oid source : sources_of(*view)) {
    if (!capturing) pg::call(LockRelationOid, source, ShareRowExclusiveLock);
    if (!catalog::is_populated(source)) {
      pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                "materialized view " + pg::relation_label(source) + " has not been populated",
                "Use the REFRESH MATERIALIZED VIEW command on it first.");
    }
    frontend::admit_storage(source);
    catalog::ensure_triggers(source);
    if (!capturing) pg::call(CacheInvalidateRelcacheByRelid, source);
    // A statement that is still running has written rows that the build will see, and will report them afterwards.
    if (pg::Table(source, AccessShareLock)->rd_refcnt > 1) busy.push_back(source);
  }
  const bool was_populated = catalog::is_populated(oid);
  if (!was_populated) set_populated(oid, true);
  maintain::build(oid, rows == Rows::kEmpty);
  for (const Oid source : busy) {
    for (const Oid scanned : pg::with_ancestors(source)) capture::note_replaced(scanned);
  }
  if (rows == Rows::kEmpty) capture::note_replaced(oid);
  for (const Oid reader : catalog::views_using(RelationRelationId, oid)) resume(reader);
}

void suspend(Oid view, const std::string& reason) {
  if (!catalog::is_populated(view)) return;
  pg::call(LockRelationOid, view, AccessExclusiveLock);
  set_populated(view, false);
  catalog::Label label = catalog::Label::read(view);
  label.suspended = true;
  label.write(view);
  pg::notify(NOTICE, "incremental view " + pg::relation_label(view) + " cannot be read while " + reason,
             "It is rebuilt when that changes, or by REFRESH MATERIALIZED VIEW.");
  suspend_readers(view);
}

void suspend_readers(Oid view) {
  for (const Oid reader : catalog::views_using(RelationRelationId, view))
    suspend(reader, pg::relation_label(view) + " is not populated");
}

void resume(Oid view) {
  if (catalog::is_populated(view) || !catalog::Label::read(view).suspended || obstacle(*catalog::load_view(view)))
    return;
  catalog::truncate(view);
  populate(view, Rows::kEmpty, false);
}

std::optional<std::string> obstacle(const catalog::View& view) {
  for (const Oid source : sources_of(view)) {
    if (!catalog::is_populated(source)) return pg::relation_label(source) + " is not populated";
    if (!catalog::captures(source)) return "its triggers on " + pg::relation_label(source) + " are disabled or missing";
  }
  const auto privilege = missing_privilege(view);
  return privilege ? std::optional("its owner lacks " + *privilege) : std::nullopt;
}

std::set<Oid> tables_beneath(Oid view) {
  std::set<Oid> result, seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    for (const Oid used : catalog::relations_in_rule_of(current)) {
      if (!seen.insert(used).second) continue;
      if (pg::call(get_rel_relkind, used) == RELKIND_VIEW) pending.push_back(used);
      for (const Oid table : pg::with_descendants(used)) result.insert(table);
    }
  }
  return result;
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
