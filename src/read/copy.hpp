// From PostgreSQL 18 on, COPY view TO reads the stored rows without planning a query.
#pragma once

namespace ivm::read {

void install_copy_hooks();

}  // namespace ivm::read
