// Detects tables that another extension has taken over, such as a TimescaleDB hypertable or a Citus distributed table.
// The extension moves, compresses or drops rows without firing a trigger, so no view can follow such a table.
//
// They are recognised by what they have in common: the plan of a DELETE has that extension's CustomScan at its top.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

inline constexpr const char* kTakeoverHint =
    "Drop the view or make it a plain materialized view, or keep the rows in an ordinary or partitioned table.";

// If an extension has taken the table over, returns a clause for a message that says which. This runs the planner.
std::optional<std::string> find_takeover(Oid table);

// A cheap test that takes no lock. If it is false, find_takeover() need not be called.
//
// An extension takes a table over in a function call, which fires no event trigger, and in a session that may never
// load this library. So there is no event to react to. But rows can bypass capture only once the table has a child to
// hold them, or an internal trigger that passes a TRUNCATE on to where they are. This looks for those two signs.
bool may_be_taken_over(Oid table);

}  // namespace ivm::frontend
