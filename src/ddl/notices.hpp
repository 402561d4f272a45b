// The NOTICEs that the creator of a view gets.
#pragma once

#include "catalog/view.hpp"

namespace ivm::ddl {

// Tells the user what will make maintenance slow, whether the view's readers bypass row security, and whether its rows
// depend on this session's time zone. It also gives the warnings of ddl/impurity.hpp.
void advise(const catalog::View& view);

}  // namespace ivm::ddl
