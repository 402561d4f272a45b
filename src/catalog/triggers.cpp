#include "catalog/triggers.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "pg/patience.hpp"
#include "rows/rows.hpp"

namespace ivm::catalog {
namespace {

struct Kind {
  const char* name;
  const char* events;
  const char* level;
  int16 type;
};

constexpr std::array<Kind, 2> kKinds{{
    {kRowTrigger, "AFTER INSERT OR UPDATE OR DELETE", "ROW",
     TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE},
    {kTruncateTrigger, "BEFORE TRUNCATE", "STATEMENT", TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE},
}};

// The trigger's pg_trigger.tgenabled, or 0 if the table has no such trigger.
char state_of(Oid table, const Kind& kind) {
  const Oid function = own_function("capture");
  const pg::Table relation(table, AccessShareLock);
  for (int i = 0; relation->trigdesc != nullptr && i < relation->trigdesc->numtriggers; ++i) {
    const Trigger& trigger = relation->trigdesc->triggers[i];
    if (trigger.tgfoid == function && trigger.tgtype == kind.type && is_capture_trigger(trigger))
      return trigger.tgenabled;
  }
  return 0;
}

bool holds_rows(Oid table) { return pg::call(get_rel_relkind, table) == RELKIND_RELATION; }

std::set<Oid>& left_to_commit() {
  static auto* const tables = new std::set<Oid>;
  return *tables;
}

// Whether the current user may block the table's writers: the transaction does so already, or the user has the TRIGGER
// privilege on the table or an ancestor.
bool may_lock(Oid table) {
  const std::vector<Oid> ancestors = pg::with_ancestors(table);
  return pg::Lock::on_relation(table, ShareRowExclusiveLock).is_held() ||
         std::any_of(ancestors.begin(), ancestors.end(), [](Oid named) {
           return pg::call(pg_class_aclcheck, named, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK;
         });
}

// `take` acquires a lock, and returns false if it could not.
void drop_if_unneeded(Oid table, pg::Callback<bool(const pg::Lock&)> take) {
  // Two transactions may each drop one of the last two views. This lock makes the second wait, so that it sees the drop
  // by the first.
  pg::Lock one_at_a_time{{}, ExclusiveLock};
  SET_LOCKTAG_OBJECT(one_at_a_time.tag, MyDatabaseId, RelationRelationId, pg::with_ancestors(table).back(), 0);
  if (!take(one_at_a_time) || !holds_rows(table) || needs_triggers(table)) return;
  if (!take(pg::Lock::on_relation(table, AccessShareLock)) || !holds_rows(table)) return;
  for (const Kind& kind : kKinds) {
    if (state_of(table, kind) == 0) continue;
    // A transaction that is creating a view holds a conflicting lock, so check again after getting this one.
    if (!take(pg::Lock::on_relation(table, AccessExclusiveLock))) return;
    if (!holds_rows(table) || needs_triggers(table) || state_of(table, kind) == 0) return;
    const ObjectAddress trigger{TriggerRelationId, pg::call(get_trigger_oid, table, kind.name, false), 0};
    pg::call(performDeletion, &trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
  }
}

}  // namespace

bool is_capture_trigger(const Trigger& trigger) {
  // capture/inline_capture.cpp gives the executor's copy of the trigger an empty condition.
  return trigger.tgnattr == 0 && (trigger.tgqual == nullptr || *trigger.tgqual == '\0') && !trigger.tgdeferrable &&
         std::any_of(kKinds.begin(), kKinds.end(), [&](const Kind& kind) {
           return trigger.tgtype == kind.type && strcmp(trigger.tgname, kind.name) == 0;
         });
}

bool is_captured(Oid table) {
  return !holds_rows(table) || std::all_of(kKinds.begin(), kKinds.end(), [&](const Kind& kind) {
    const char state = state_of(table, kind);
    return state == TRIGGER_FIRES_ALWAYS || state == TRIGGER_FIRES_ON_ORIGIN;
  });
}

bool has_triggers(Oid table) {
  return std::all_of(kKinds.begin(), kKinds.end(), [&](const Kind& kind) { return state_of(table, kind) != 0; });
}

void ensure_triggers(Oid table) {
  if (!holds_rows(table)) return;
  const pg::AsRole owner(pg::class_row(table).value().relowner);
  const std::string name = pg::relation_sql(table);
  for (const Kind& kind : kKinds) {
    const char state = state_of(table, kind);
    if (state == 0) {
      pg::run_utility(std::string("CREATE TRIGGER ") + kind.name + " " + kind.events + " ON " + name + " FOR EACH " +
                      kind.level + " EXECUTE FUNCTION ivm.capture()");
    }
    // Replication and loaders write with session_replication_role = replica.
    if (state != TRIGGER_FIRES_ALWAYS)
      pg::run_utility("ALTER TABLE ONLY " + name + " ENABLE ALWAYS TRIGGER " + kind.name);
  }
}

bool needs_triggers(Oid table) {
  const std::set<Oid> views = views_over(table);
  return std::any_of(views.begin(), views.end(), [](Oid view) { return is_populated(view) || is_suspended(view); });
}

void release_triggers(Oid table) {
  if (!holds_rows(table)) return;
  if (!may_lock(table)) {
    left_to_commit().insert(table);
    return;
  }
  drop_if_unneeded(table, [](const pg::Lock& lock) { return pg::LockSet().acquire({&lock, 1}), true; });
}

void release_triggers_without_delay(Oid table) {
  constexpr int kAttempts = 4;
  drop_if_unneeded(table, [](const pg::Lock& lock) {
    pg::Patience patience;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (patience.try_acquire({&lock, 1})) return true;
    }
    return false;
  });
}

void release_triggers_if_free() {
  if (left_to_commit().empty()) return;
  const pg::LatestSnapshot snapshot;
  for (const Oid table : std::exchange(left_to_commit(), {}))
    drop_if_unneeded(table, [](const pg::Lock& lock) { return pg::LockSet().try_acquire({&lock, 1}); });
}

void forget_triggers_to_release() { left_to_commit().clear(); }

}  // namespace ivm::catalog
