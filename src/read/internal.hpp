// Only upkeep and superusers may read backing tables and ledgers. They hold rows of tables that a role with SELECT on
// them, such as a member of pg_read_all_data or the new owner of a suspended view, may have no right to see.
#pragma once

namespace ivm::read {

void guard_internal_relations();

}  // namespace ivm::read
