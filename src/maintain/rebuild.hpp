// Computes a view from scratch, and decides when that is better than applying its changes.
// docs/operations.md lists the occasions.
#pragma once

#include "maintain/driver.hpp"

namespace ivm::maintain {

// Computes a view and its backing tables, and creates those that are missing. The caller must keep other commits away
// from the view, or hold a deferred view's position. Stale rows are changed one by one, so readers need not wait.
void rebuild(Driver& driver, Oid view, Contents contents = Contents::kStale);
// The same for a DDL command, whose role may be unable to read some of the view's tables.
void build_for_command(const catalog::View& view, bool is_empty);

// Whether so much has changed that a rebuild should cost less than the work. If so, the partitions and indexes that it
// reads are now locked. If one of them is busy the answer is no.
bool cheaper_to_rebuild(const catalog::View& view, const Work& work);

enum class Repair { kNow, kLater };
void warn_of_damage(const catalog::View& view, Repair repair);

}  // namespace ivm::maintain
