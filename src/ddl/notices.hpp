#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

// Tells the user, once at creation, what will make upkeep slow.
void advise(const catalog::View& view);

}  // namespace ivm::ddl
