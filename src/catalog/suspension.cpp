#include "catalog/suspension.hpp"

#include "catalog/bodies.hpp"
#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"

namespace ivm::catalog {
namespace {

std::string unreadable(Oid view, const std::string& reason) {
  return "incremental view " + pg::relation_label(view) + " cannot be read while " + reason;
}

std::string hint_for(Oid view, const Obstacle& obstacle) {
  if (obstacle.remedy.empty()) return refresh_hint(view);
  return obstacle.remedy + " If " + pg::relation_label(view) +
         " is still suspended after that, run REFRESH MATERIALIZED VIEW " + pg::relation_sql(view) + ".";
}

// The obstacle for the views above `source`.
Obstacle unpopulated_obstacle(Oid source) {
  const std::string name = pg::relation_label(source);
  if (!is_suspended(source)) return {name + ", which it reads, is not populated", refresh_hint(source)};
  return {name + ", which it reads, is suspended",
          "Run TABLE " + pg::relation_sql(source) + ", and follow the hint of its error."};
}

}  // namespace

Obstacle triggers_obstacle(Oid table) {
  Obstacle obstacle{"its triggers on " + pg::relation_label(table) + " are disabled or missing", ""};
  // Only a REFRESH brings back a trigger that was dropped.
  if (has_triggers(table)) {
    obstacle.remedy = "Run ALTER TABLE " + pg::relation_sql(table) + " ENABLE TRIGGER " + kRowTrigger +
                      ", ENABLE TRIGGER " + kTruncateTrigger + ".";
  }
  return obstacle;
}

std::optional<Obstacle> find_obstacle(const View& view) {
  // A table that only a new body reads gets its triggers when the other obstacle is gone.
  if (view.why_unmaintainable && !bodies_are_recorded(view)) return Obstacle{*view.why_unmaintainable, view.remedy};
  for (const Oid source : tables_scanned_by(view)) {
    if (!is_populated(source)) return unpopulated_obstacle(source);
    if (!is_captured(source)) return triggers_obstacle(source);
  }
  if (!view.why_unmaintainable) return std::nullopt;
  return Obstacle{*view.why_unmaintainable, view.remedy};
}

std::optional<std::string> obstacle(const View& view) {
  const std::optional<Obstacle> found = find_obstacle(view);
  return found ? std::optional(found->reason) : std::nullopt;
}

bool is_suspended(Oid view) { return is_incremental(view) && !is_populated(view) && Label::read(view).suspended; }

void suspend(Oid view, const Obstacle& obstacle, Occasion occasion) {
  if (!is_populated(view)) return;
  pg::call(LockRelationOid, view, occasion == Occasion::kCommand ? AccessExclusiveLock : ExclusiveLock);
  if (!is_populated(view)) return;
  set_populated(view, false);
  Label label = Label::read(view);
  label.suspended = true;
  label.write(view);
  pg::notify(occasion == Occasion::kCommand ? NOTICE : WARNING, unreadable(view, obstacle.reason),
             hint_for(view, obstacle));
  suspend_readers(view, occasion);
}

void suspend_unmaintainable(const View& view, Occasion occasion) {
  suspend(view.oid, Obstacle{view.why_unmaintainable.value(), view.remedy}, occasion);
}

void suspend_readers(Oid view, Occasion occasion) {
  for (const Oid reader : views_using(RelationRelationId, view)) suspend(reader, unpopulated_obstacle(view), occasion);
}

void refuse_if_suspended(Oid view) {
  if (!is_suspended(view)) return;
  const Obstacle obstacle = find_obstacle(*load_view(view))
                                .value_or(Obstacle{"it lacks the writes that were made during its suspension", ""});
  pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, unreadable(view, obstacle.reason), hint_for(view, obstacle));
}

std::string refresh_hint(Oid view) { return "Run REFRESH MATERIALIZED VIEW " + pg::relation_sql(view) + "."; }

}  // namespace ivm::catalog
