// Tells whether a command has really changed a function or a plain view. The "meaning" of one is a text made of all
// that determines its results, and is only good for comparing. It leaves out costs, privileges and the source positions
// in parsed SQL, so running the same CREATE OR REPLACE again does not change it.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Both return an empty text if the object does not exist. The function may be an aggregate.
std::string meaning_of_function(Oid function);
std::string meaning_of_view(Oid view);

}  // namespace ivm::catalog
