// Moves a lookup join beneath an inner join for which its result is a key.
//
//     FROM payment p JOIN rate r
//     ON r.currency = p.currency AND r.at = (SELECT max(at) FROM rate WHERE currency = r.currency AND at <= p.at)
//
// As written, the subquery runs for every pair of a payment and a rate of its currency. But it needs only the payment.
// If it runs first, the join has both the currency and the time as its key.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// Call it after simplify().
algebra::RelPtr sink_lookup_joins(const algebra::RelPtr& root, algebra::Builder& builder);

}  // namespace ivm::optimize
