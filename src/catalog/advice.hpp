// Describes the indexes of a view's tables, from which explain/ tells what a write costs and which indexes are missing.
#pragma once

#include "catalog/view.hpp"
#include "explain/table_indexes.hpp"

namespace ivm::catalog {

explain::TableIndexes table_indexes(const View& view);

}  // namespace ivm::catalog
