// Runs a function when a transaction commits or prepares, ahead of the callbacks of other extensions. One of those may
// do what cannot be undone: postgres_fdw commits its remote transactions.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

// Called once, when the library loads. `work` may be called several times in one commit.
void call_before_commit(void (*work)(bool preparing));

// Declares that this transaction has work for that function, because of a change to `relation`. Raises an error if the
// function has already run for the last time.
void expect_work_at_commit(Oid relation);

}  // namespace ivm::pg
