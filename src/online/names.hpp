// Keeps the twin out of error messages: the user knows only the view and its indexes.
#pragma once

#include "pg/error.hpp"

namespace ivm::online {

// What to write in place of each name of the twin's.
using Names = std::map<std::string, std::string>;

// Adds the names that the view's twin has while it is created, and afterwards.
void note_names(Oid view, Names& names);
void reword(ErrorData& error, const Names& names);

}  // namespace ivm::online
