// Describes the indexes of a view's tables, from which render/ tells what a write costs and which indexes are missing.
#pragma once

#include "catalog/view.hpp"
#include "render/table_indexes.hpp"

namespace ivm::catalog {

render::TableIndexes table_indexes(const View& view);

}  // namespace ivm::catalog
