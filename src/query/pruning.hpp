// A cached plan opens and locks every partition of a table, even if it reads one. Given a small change's values as
// constants, the planner leaves the others out, as it does for a statement that names its key.
#pragma once

#include "query/statement.hpp"

namespace ivm::query {

// How many tables the query reads, with all their partitions.
size_t tables_in(const Query& query);

// Where the query joins a column of an argument by equality, and that column has but one value, puts the value in its
// place. Returns a name for the set of such columns, which is empty if there are none.
std::string insert_constants(Query& query, Arguments arguments);

}  // namespace ivm::query
