#include "catalog/suspension.hpp"

#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"

namespace ivm::catalog {
namespace {

constexpr const char* kRemedy = "It is rebuilt when that changes, or by REFRESH MATERIALIZED VIEW.";

std::string unreadable(Oid view, const std::string& reason) {
  return "incremental view " + pg::relation_label(view) + " cannot be read while " + reason;
}

std::string unpopulated(Oid view) {
  return pg::relation_label(view) + (is_suspended(view) ? " is suspended" : " is not populated");
}

}  // namespace

std::vector<Oid> sources_of(const View& view, LOCKMODE lock) {
  std::set<Oid> all = view.uses.tables;
  for (const Oid table : view.uses.with_children) {
    for (const Oid child : pg::with_descendants(table, lock)) all.insert(child);
  }
  std::vector<Oid> result(all.begin(), all.end());
  // A committing writer holds its tables while it waits for a view.
  std::stable_partition(result.begin(), result.end(), [](Oid source) { return !is_incremental(source); });
  return result;
}

std::string triggers_obstacle(Oid table) {
  return "its triggers on " + pg::relation_label(table) + " are disabled or missing";
}

std::optional<std::string> obstacle(const View& view) {
  for (const Oid source : sources_of(view)) {
    if (!is_populated(source)) return unpopulated(source);
    if (!captures(source)) return triggers_obstacle(source);
  }
  return view.why_unmaintainable;
}

bool is_suspended(Oid view) { return is_incremental(view) && !is_populated(view) && Label::read(view).suspended; }

void suspend(Oid view, const std::string& reason, Occasion occasion) {
  if (!is_populated(view)) return;
  pg::call(LockRelationOid, view, occasion == Occasion::kCommand ? AccessExclusiveLock : ExclusiveLock);
  if (!is_populated(view)) return;
  set_populated(view, false);
  Label label = Label::read(view);
  label.suspended = true;
  label.write(view);
  if (occasion == Occasion::kCommand) {
    pg::notify(NOTICE, unreadable(view, reason), kRemedy);
  } else {
    pg::notify(WARNING, unreadable(view, reason), "Correct that, and run REFRESH MATERIALIZED VIEW.");
  }
  suspend_readers(view, occasion);
}

void suspend_readers(Oid view, Occasion occasion) {
  for (const Oid reader : views_using(RelationRelationId, view)) suspend(reader, unpopulated(view), occasion);
}

void refuse_if_suspended(Oid view) {
  if (!is_suspended(view)) return;
  if (const auto reason = obstacle(*load_view(view))) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, unreadable(view, *reason),
              "Correct that. If the view is not rebuilt at once, run REFRESH MATERIALIZED VIEW.");
  }
  pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, unreadable(view, "it lacks the writes that it has missed"),
            "Run REFRESH MATERIALIZED VIEW.");
}

}  // namespace ivm::catalog
