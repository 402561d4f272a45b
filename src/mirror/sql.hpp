// Runs the statements that read and write a mirror.
#pragma once

#include "query/context.hpp"

namespace ivm::mirror {

// Runs a query as a command of its own, under the latest snapshot, and passes on each row that it returns. Its first
// columns must have the types of `result`. The owner sees and writes all rows of the table that the query names, even
// under FORCE ROW LEVEL SECURITY.
void run_query(const std::string& sql, query::Arguments arguments, std::span<const rows::Column> result,
               pg::Callback<void(rows::Row)> consume);

// Does SET CONSTRAINTS ALL IMMEDIATE. A deferred trigger would otherwise fire at the commit, as the worker's superuser.
// If a trigger defers one again, the server refuses that, because the owner acts in a security-restricted operation.
void make_constraints_immediate();

}  // namespace ivm::mirror
