// Warns of a function that a view takes to be pure, because of its label or of ivm.trusted_functions, although its
// source plainly reads the clock or a table. The check looks only at words, and not into the functions that it calls.
#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

void warn_of_impure_functions(const catalog::View& view);

}  // namespace ivm::ddl
