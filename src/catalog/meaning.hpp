// What decides the results of a function or a plain view, as a text that is good only for comparing. It leaves out
// costs, privileges and the layout of parsed SQL, so running the same CREATE OR REPLACE again does not change it.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

// Also for an aggregate. Both are empty if there is no such object.
std::string meaning_of_function(Oid function);
std::string meaning_of_view(Oid view);

}  // namespace ivm::catalog
