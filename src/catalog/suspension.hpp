// Views that cannot be maintained for now. They are marked unpopulated, so that reads fail and writers pass them by.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// The tables that hold the view's rows, and then the views that it reads. `lock` is taken on the children.
std::vector<Oid> sources_of(const View& view, LOCKMODE lock = NoLock);
// Why a view cannot be maintained now, if it cannot. The text follows "while".
std::optional<std::string> obstacle(const View& view);
std::string triggers_obstacle(Oid table);

bool is_suspended(Oid view);

// A command can wait for the view's readers. A commit cannot: other committing writers are among them.
enum class Occasion { kCommand, kCommit };
// Suspends the view, and those above it.
void suspend(Oid view, const std::string& reason, Occasion occasion = Occasion::kCommand);
void suspend_readers(Oid view, Occasion occasion = Occasion::kCommand);

// Raises an error that gives the reason, if the view is suspended.
void refuse_if_suspended(Oid view);

}  // namespace ivm::catalog
