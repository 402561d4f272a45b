// Runs work in a subtransaction, so that its errors can be caught or its effects undone.
#pragma once

#include "pg/callback.hpp"
#include "pg/error.hpp"

namespace ivm::pg {

enum class Outcome { kKeep, kRollBack };

// Runs `work` in a subtransaction, which an error always rolls back. Returns the error, if there was one.
ErrorData* in_subtransaction(Outcome outcome, Callback<void()> work);

// Whether the error came from evaluating an expression or an index on particular rows, so that trying again will not
// help. A deadlock, a timeout or a full disk is not such an error.
bool is_caused_by_data(const ErrorData& error);

}  // namespace ivm::pg
