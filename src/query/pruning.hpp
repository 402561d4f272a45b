// Partition pruning for small changes. A cached plan opens and locks every partition of a table, even if it reads only
// one. If the change's values are written into the query as constants, the planner leaves the other partitions out, as
// it does for a statement that names its key.
#pragma once

#include "query/statement.hpp"

namespace ivm::query {

// How many tables the query reads, with all their partitions.
size_t tables_in(const Query& query);

// Replaces an argument's column with a constant wherever the query compares it by equality and all the argument's rows
// have the same value in it. Returns a string that identifies the set of replaced columns, and is empty if there are
// none.
std::string insert_constants(Query& query, Arguments arguments);

}  // namespace ivm::query
