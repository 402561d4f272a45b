// Moves the stored clocks of views. A *tick* is maintenance for the change from the stored clock values to later ones.
//
// A deferred view ticks whenever it catches up. An immediate view ticks at the commit of a transaction that has asked
// for it, in the same order and under the same locks as any other change. Readers do not depend on it: they add the
// change from the stored values to their own. A tick only keeps that change small, and passes it on to subscribers and
// to deferred views.
#pragma once

#include "maintain/driver.hpp"

namespace ivm::maintain {

// What a tick to the present would do. No value if the view has no clock, or must be rebuilt or suspended instead. It
// keeps no lock.
std::optional<ClockLag> clock_lag(catalog::View& view, Tick::Pervasive pervasive, ClockLag::Detail detail);
// Whether any clock value of the view has changed.
bool clock_has_moved(catalog::View& view);

// Makes this transaction's commit tick an immediate view.
void request_tick(Oid view, Tick::Pervasive pervasive = Tick::Pervasive::kMove);
// The same for each of View::clocks whose values have changed.
void request_ticks_beneath(const catalog::View& view);
std::optional<Tick> requested_tick(Oid view);
std::set<Oid> views_to_tick();
// Forgets what a subtransaction and its children have requested.
void forget_ticks(SubTransactionId subtransaction);

// Makes an immediate view that has a clock known to the worker, which finds its work in ivm.positions.
void enlist_for_ticks(const catalog::View& view);

}  // namespace ivm::maintain
