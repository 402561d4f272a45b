// A transaction that may have made a mirror differ from its view asks for a resync.
//
// It cannot update the mirror's position, because it would have to wait for the worker and for others like itself. So
// it adds a row of its own to ivm.positions, which the worker removes when it sees it. That row is in the state kLost,
// so that nothing takes it for a reader of the log.
#pragma once

#include "mirror/record.hpp"

namespace ivm::mirror {

void request_resync(const Record& record);
// For a change to a view that its log does not show, such as a column's new name.
void request_resync_of_mirrors_of(Oid view);
// The requests for a mirror that the active snapshot sees.
std::vector<log::Position> resync_requests(const log::Position& mirror);

}  // namespace ivm::mirror
