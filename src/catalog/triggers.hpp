// Creates, checks and drops the capture triggers. Each table that holds rows for a view has one pair, a row trigger and
// a TRUNCATE trigger, which all views share.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

inline constexpr const char* kRowTrigger = "ivm_capture";
inline constexpr const char* kTruncateTrigger = "ivm_capture_truncate";

// Whether the trigger is one of the pair, exactly as ivm creates it.
bool is_capture_trigger(const Trigger& trigger);
// Whether every write to the table is captured. A relation that is not an ordinary table, such as a partitioned table
// or an incremental view, needs no triggers.
bool is_captured(Oid table);
// Whether both triggers exist, enabled or not.
bool has_triggers(Oid table);
// Creates the triggers that are missing, and sets both to fire always.
void ensure_triggers(Oid table);
// Whether a view reads the table, or will when it is no longer suspended.
bool needs_triggers(Oid table);
// Drops the triggers if no view reads the table any longer. That takes an AccessExclusiveLock, which blocks all users
// of the table. If the current role has no right to block them, the drop is put off until the commit.
void release_triggers(Oid table);
// The same at once, but it leaves the triggers if the table is too busy to be locked within moments.
void release_triggers_without_delay(Oid table);
// Called before a commit. It drops the triggers that were put off, on those tables that it can lock without queueing.
void release_triggers_if_free();
// Called when the transaction ends.
void forget_triggers_to_release();

}  // namespace ivm::catalog
