// Inline capture for a plain DELETE. A row trigger would make the server look up each deleted row's page again, which
// costs as much as the rest of capture.
#pragma once

#include "pg/server.hpp"

namespace ivm::capture {

// Makes a started DELETE record its rows without the capture trigger, which must be its target's only row trigger for
// deletes. Returns false, having changed nothing, if the statement does not allow that. It may raise a server error.
bool capture_deletes_inline(ModifyTableState& statement);

}  // namespace ivm::capture
