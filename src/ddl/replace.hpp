// Gives a view a new definition within the current transaction. The writers of its tables, and its readers, wait until
// that ends. online/build.hpp does the same without making them wait.
#pragma once

#include "ddl/definitions.hpp"
#include "pg/lock_set.hpp"

namespace ivm::ddl {

// The locks that keep the view's definition as it is, and that replace() starts with.
void add_locks_to_replace(Oid view, std::vector<pg::Lock>& locks);

// Whether a view that is not populated, and not suspended either, gets rows too.
enum class Unpopulated { kStays, kIsBuilt };
// Whether a replacement computes the view.
bool gets_rows(Oid view, Unpopulated unpopulated);

// The views above and the subscribers get the difference between the old rows and the new. The view may be an ordinary
// materialized view, and then becomes incremental.
void replace(Oid view, const Definition& definition, Unpopulated unpopulated);

}  // namespace ivm::ddl
