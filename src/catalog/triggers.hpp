// The capture triggers: one pair for each table that holds rows, shared by all views.
#pragma once

#include "pg/catalog.hpp"

namespace ivm::catalog {

inline constexpr const char* kRowTrigger = "ivm_capture";
inline constexpr const char* kTruncateTrigger = "ivm_capture_truncate";

// Whether the trigger is one of the pair, exactly as ivm creates it.
bool is_capture_trigger(const Trigger& trigger);
// Whether every write to the table is captured. One that holds no rows of its own needs no trigger.
bool captures(Oid table);
// Creates the triggers that are missing, and sets both to fire always.
void ensure_triggers(Oid table);
// Whether a view reads the table, or will when it is no longer suspended.
bool is_needed(Oid table);
// Drops the triggers if no view reads the table any longer. That locks out the table's users. For a role that has no
// right to make them wait, it is left to the commit, which does it only if the table is free.
void release_triggers(Oid table);
void release_triggers_if_free();
void forget_triggers_to_release();

}  // namespace ivm::catalog
