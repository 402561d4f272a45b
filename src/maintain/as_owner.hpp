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

}  // namespace ivm::maintain
