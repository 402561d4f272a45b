// The role and the settings under which a view's queries run.
#pragma once

#include "catalog/view.hpp"

namespace ivm::maintain {

// While one exists, the current user is the view's owner, and the view's pinned settings apply.
class AsOwner {
 public:
  explicit AsOwner(const catalog::View& view) : role_(view.owner), settings_(view.settings, view.uses.user_code) {}

 private:
  pg::AsRole role_;
  pg::WithSettings settings_;
};

}  // namespace ivm::maintain
