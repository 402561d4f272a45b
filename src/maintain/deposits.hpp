// A view's deposits (store/escrow.hpp) as a whole: when writers may make them, whether there are any, and how to have
// them all settled.
#pragma once

#include "maintain/driver.hpp"
#include "store/escrow.hpp"

namespace ivm::maintain {

// The steps that the view's label should give an escrow.
std::set<int> wanted_escrow(const catalog::View& view);
// Why no writer may use the escrow of a step whose plan allows one, as the end of a sentence, or null if they may.
const char* escrow_obstacle(const catalog::View& view);
// Whether this transaction's commit may make deposits.
bool may_deposit(const catalog::View& view);

// False only if the snapshot sees no deposit of the view. The first reads no table, and the second does if it must.
// Neither loads the view, or waits for a lock.
bool may_have_deposits(Oid view, Snapshot snapshot);
bool has_deposits(Oid view, Snapshot snapshot);
// No value if a backing table is locked, or was emptied after the snapshot.
std::optional<store::EscrowState> state_of_escrow(Oid view, Snapshot snapshot);

// Makes this transaction's commit settle deposits of the view.
void request_settling(Oid view, Settle settle);
const std::map<Oid, Settle>& requested_settling();
void forget_settling();
// Settles all deposits at once, for a command that is about to rely on the stored rows. If there are any, it locks the
// view in `mode`, together with what else it needs.
void settle_now(Oid view, LOCKMODE mode = RowExclusiveLock);

}  // namespace ivm::maintain
