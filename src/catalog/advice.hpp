// The indexes that a view's delta queries would use, and its base tables lack. ivm never creates them itself.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// As CREATE INDEX statements.
std::vector<std::string> missing_indexes(const View& view);

}  // namespace ivm::catalog
