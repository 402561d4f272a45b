// The transition tables: what this transaction has done to the relations that views read.
#pragma once

#include "rows/layout.hpp"

namespace ivm::capture {

void record(const rows::LayoutPtr& layout, rows::Row row, int64 weight);
// The relation's rows were replaced without being recorded, so the views that read it must be rebuilt.
void note_replaced(Oid relation);
// The view has just been computed from scratch, and must ignore all that was recorded before.
void note_built(Oid view);
// Call before reading changes in a transaction that will go on: what changes_for returns must never grow. Also frees
// what rollbacks have made void.
void seal();

// Rows were recorded that no snapshot of this transaction need agree with, as when a partition is attached.
void note_moved(Oid relation = InvalidOid);
// Whether that has happened to one of the relations, or its rows were replaced.
bool ignored_snapshots(const std::set<Oid>& relations);
// The rows of a table that is about to be truncated were recorded as deleted, by a trigger at this depth.
void note_truncating(Oid table, int depth);
// That depth, if this has happened.
std::optional<int> truncated_at(Oid table);
// Whether the record is just that of the commands before `command`, and has at most so many rows.
bool complete_before(CommandId command, int64 most_rows);

// Whether anything is recorded.
bool pending();
// The relations for which something is.
std::set<Oid> changed_relations();
bool replaced_since_built(Oid view, const std::set<Oid>& relations);
// The rows that a view has yet to see, with the given attributes, or null if there are none. No value means that
// some rows lack one of the attributes.
std::optional<std::shared_ptr<rows::Rows>> changes_for(Oid view, const rows::Layout& wanted);

// Hands over what has been recorded for the logs since the last call.
void take_unlogged(pg::Callback<void(Oid)> replaced,
                   pg::Callback<void(const rows::Layout&, const std::shared_ptr<rows::Rows>&)> changed);

void end_subtransaction(bool committed, SubTransactionId own, SubTransactionId parent);
// `failed` leaves memory and files for the abort to release.
void end_transaction(bool failed);

}  // namespace ivm::capture
