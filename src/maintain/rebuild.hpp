// Computes a view from scratch, and decides when that is better than applying its changes.
// docs/operations.md lists the occasions.
#pragma once

#include "maintain/driver.hpp"

namespace ivm::maintain {

// Computes a view and its backing tables, and creates any backing table that is missing. The caller must have locked
// the view against other commits, or for a deferred view its position in the log. With Contents::kStale only the rows
// that differ are changed, so readers need not wait.
void rebuild(Driver& driver, Oid view, Contents contents = Contents::kStale);
// Gives a view that is about to be filled by a DDL command the best plan for this release and for its tables' rows. The
// caller must have locked the view against readers too, and its tables.
void renew_plan(const catalog::View& view);
// The same as rebuild() for a DDL command, whose role may be unable to read some of the view's tables.
void build_for_command(const catalog::View& view, Contents contents);

// Whether so much has changed that a rebuild should cost less than applying `work`. If it returns true, it has locked
// the partitions and indexes that the rebuild reads. If one of them is busy, it returns false.
bool cheaper_to_rebuild(const catalog::View& view, const Work& work);

// Locks the partitions and indexes that a rebuild reads. Returns false instead of waiting.
bool try_lock_all_sources(const catalog::View& view);

enum class Repair { kNow, kLater };
void warn_of_damage(const catalog::View& view, Repair repair);

}  // namespace ivm::maintain
