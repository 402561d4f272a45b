// Turns a correlated subquery of which only one row matters into a lookup join (algebra::Pick), which stores nothing:
//
//     EXISTS (SELECT FROM ping WHERE trip = t.id AND at >= t.departs)                  a semi join
//     (SELECT factor FROM rate WHERE at <= p.at ORDER BY at DESC LIMIT 1)              an as-of join
//     (SELECT max(at) FROM rate WHERE at <= p.at)                                      the same
//     (SELECT x FROM ping WHERE (at, id) < (p.at, p.id) ORDER BY at DESC, id DESC LIMIT 1)   two as-of joins
//     (SELECT id FROM offer WHERE item = o.item AND size >= o.size ORDER BY price LIMIT 1)   a first-match join
#pragma once

#include "optimize/decorrelate.hpp"

namespace ivm::optimize {

// Pulls the conditions that read outer columns out of some rows, if a join may evaluate them.
using Lift = std::function<std::optional<Lifted>(const algebra::RelPtr&)>;

// The rows of the Apply `op`, or null if `right` is no such subquery.
algebra::RelPtr as_lookup_join(const algebra::RelPtr& left, const algebra::RelPtr& right, const algebra::Apply& op,
                               const Lift& lift, algebra::Builder& builder);

// The rows of `left` that have a match.
algebra::RelPtr semi_join(const algebra::RelPtr& left, Lifted right, algebra::Builder& builder);

// Sets Pick::wanted from the filter above each lookup join. Call it after simplify().
algebra::RelPtr note_wanted_rows(const algebra::RelPtr& root);

}  // namespace ivm::optimize
