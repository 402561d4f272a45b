// Tables whose rows another extension manages, such as a hypertable or a distributed table. It moves, compresses or
// drops rows without firing a trigger, so no view can follow such a table.
//
// They are known by what they have in common: the plan of a DELETE starts with that extension's own node.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

inline constexpr const char* kTakeoverHint =
    "Drop the view or make it a plain materialized view, or keep the rows in an ordinary or partitioned table.";

// A clause that says who has taken the table over, if anyone has. It plans a statement.
std::optional<std::string> find_takeover(Oid table);

// A table is taken over by a function call, which fires no event trigger, in a session that may never load this
// library. But its rows can only go astray once it has a child to hold them, or an internal trigger that sends a
// TRUNCATE after them. This looks for those, without a lock.
bool may_be_taken_over(Oid table);

}  // namespace ivm::frontend
