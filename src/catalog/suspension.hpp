// Suspends a view that cannot be maintained for now, for example because its owner has lost a privilege. A suspended
// view is marked unpopulated, so that reads fail and writers skip it. Its label tells it apart from a view that the
// user has left unpopulated. ddl::resume rebuilds it when the obstacle is gone.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Something that keeps a view from being maintained.
struct Obstacle {
  std::string reason;  // completes "the view cannot be read while ...", and is the value of ivm.views.reason
  std::string remedy;  // a sentence for the hint; may be empty, and then the hint only suggests a REFRESH
};

// The first obstacle to maintaining the view now, if there is one.
std::optional<Obstacle> find_obstacle(const View& view);
// Only the reason of that obstacle.
std::optional<std::string> obstacle(const View& view);
// The obstacle for a table whose capture triggers do not fire.
Obstacle triggers_obstacle(Oid table);

bool is_suspended(Oid view);

// When a view is suspended. A command takes an AccessExclusiveLock, which waits for the view's readers, and gives a
// NOTICE. A commit must not wait for the readers, because other committing writers are among them. It takes an
// ExclusiveLock, and gives a WARNING.
enum class Occasion { kCommand, kCommit };
// Suspends the view, and the views above it.
void suspend(Oid view, const Obstacle& obstacle, Occasion occasion = Occasion::kCommand);
// The same for the obstacle in View::why_unmaintainable, which must be set.
void suspend_unmaintainable(const View& view, Occasion occasion = Occasion::kCommand);
// Suspends only the views above a view that is no longer populated.
void suspend_readers(Oid view, Occasion occasion = Occasion::kCommand);

// Raises an error that gives the reason and the remedy, if the view is suspended.
void refuse_if_suspended(Oid view);
// "Run REFRESH MATERIALIZED VIEW schema.view."
std::string refresh_hint(Oid view);

}  // namespace ivm::catalog
