// Finds the settings that a view's query reads, so that ivm.explain need not list all that are pinned.
//
// The server does not record which settings a function reads, so this goes by the function and the types that it is
// called with. It is only for messages: maintenance runs under the pinned settings whatever it finds.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// The names of those that its built-in functions and casts read. The user's functions are opaque.
std::set<std::string> settings_read_by(const View& view);

}  // namespace ivm::catalog
