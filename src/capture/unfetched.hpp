// An update that leaves a TOASTed value as it is captures only its pointer. The value stays readable until the
// transaction ends, unless a command empties, rewrites or drops its table. So it is fetched before any such command.
#pragma once

namespace ivm::capture {

void install_fetching_before_commands();

}  // namespace ivm::capture
