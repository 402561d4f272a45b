// Prepares windows for being kept in their sort order, so that a change recomputes only the rows near it.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// The columns of a Window's functions.
algebra::Cols function_columns(const algebra::Rel& window);
// The rows of a Window over `input` that has only the functions of `window` at these positions.
algebra::RelPtr with_functions(const algebra::Rel& window, const std::vector<size_t>& positions,
                               const algebra::RelPtr& input);

// The order that starts with the order of each function, if there is one.
std::optional<algebra::Order> common_order(const std::vector<algebra::Window::Function>& functions);

// Splits each Window into one for each order, and sets Window::sequence. It leaves a Window as it is if no index can
// hold its rows in order.
algebra::RelPtr sequence_windows(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
