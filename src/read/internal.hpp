// Lets only maintenance and superusers read backing tables and log tables. These hold rows of the users' tables, and a
// role can have SELECT on them without the right to see those rows: for example a member of pg_read_all_data, or the
// new owner of a suspended view.
#pragma once

namespace ivm::read {

void guard_internal_relations();

}  // namespace ivm::read
