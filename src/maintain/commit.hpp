// Runs maintenance: for all the views that a transaction has touched as it commits, or for one from scratch.
#pragma once

#include "catalog/view.hpp"

namespace ivm::maintain {

// Makes the session the view's owner, with the view's settings.
class AsOwner {
 public:
  explicit AsOwner(const catalog::View& view) : role_(view.owner), settings_(view.settings, view.uses.user_code) {}

 private:
  pg::AsRole role_;
  pg::WithSettings settings_;
};

// Computes a view and its backing tables from scratch, creating those that are missing. The caller holds at least
// an ExclusiveLock on it. A view that has rows is changed row by row, so readers need not wait.
void build(Oid view, bool is_empty);
// The same for DDL, which may be that of a role that cannot read all of the view's tables.
void build_for_command(const catalog::View& view, bool is_empty);

void maintain_before_commit();

}  // namespace ivm::maintain
