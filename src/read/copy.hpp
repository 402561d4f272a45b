// Makes COPY view TO see the same rows as a SELECT. From PostgreSQL 18 on, that command reads a materialized view's
// stored rows without planning a query, so the hooks in read/hooks.cpp would miss it.
#pragma once

namespace ivm::read {

void install_copy_hooks();

}  // namespace ivm::read
