// The queries of a Window that keeps its rows in order.
#pragma once

#include "render/queries.hpp"

namespace ivm::render {

// All its rows, each weighted by its position in its partition.
std::string all_window_rows(const Queries& queries, const algebra::Rel& window);

// The input columns that the functions of kind kFromFrame need.
algebra::Cols frame_columns(const algebra::Rel& window);
// Those functions over consecutive rows of one partition. Argument 0 has the rows in order, with the frame_columns and
// an ascending weight, which the result repeats. Empty if there is no such function.
std::string frame_values(const algebra::Rel& window);

// All functions over one partition. Argument 0 has rows of the backing table in any order. The result repeats them with
// their weights, and has the new values after each.
std::string partition_values(const algebra::Rel& window);

}  // namespace ivm::render
