// The captured changes: the rows that this transaction has written to the relations that views read, and the events,
// such as TRUNCATE, that are not recorded row by row. They follow savepoints, and last until the transaction ends.
#pragma once

#include "rows/layout.hpp"

namespace ivm::capture {

// Records an inserted row with the weight 1, or a deleted one with -1.
void record(const rows::LayoutPtr& layout, rows::Row row, int64 weight);
// Whether a row may be recorded with a pointer to a TOASTed value. If so, it must be.
bool leave_unfetched();
// Replaces those pointers with their data, and allows no more of them in this transaction.
void fetch_large_values();
// The relation's rows were replaced without being recorded, so the views that read it must be rebuilt.
void note_replaced(Oid relation);
// The view has just been computed from scratch, and must ignore all that was recorded before.
void note_built(Oid view);
// Makes later rows go to new lists, because a list that changes_for has returned must never grow. Call it before
// reading the changes of a transaction that will continue. It also frees the lists whose rows have all been rolled
// back.
void seal();

// Rows have entered or left the relation in a way that does not respect snapshots, as when a partition is attached. The
// recorded changes may then disagree with what this transaction's snapshots see.
void note_moved(Oid relation = InvalidOid);
// Whether note_moved or note_replaced has been called for one of the relations.
bool ignored_snapshots(const std::set<Oid>& relations);
// The rows of a table that is about to be truncated were recorded as deleted, by a trigger at this depth.
void note_truncating(Oid table, int depth);
// The depth that was given to note_truncating for this table, if any.
std::optional<int> truncated_at(Oid table);
// Whether the captured changes are only rows, all written by commands before `command`.
bool complete_before(CommandId command);

// Whether anything is recorded.
bool pending();
// The relations that have recorded rows, or whose rows were replaced or moved.
std::set<Oid> changed_relations();
// Whether the rows of one of the relations were replaced after the last note_built for the view.
bool replaced_since_built(Oid view, const std::set<Oid>& relations);
// The rows that a view has yet to see, with the given attributes, or null if there are none. No value means that
// some rows lack one of the attributes.
std::optional<std::shared_ptr<rows::Rows>> changes_for(Oid view, const rows::Layout& wanted);

// A moment in the history of the captured changes. The default is before the first.
struct Mark {
  struct Place {
    int64 rows = 0, rollbacks = 0;
  };
  std::map<uint64, Place> places;  // in each list of rows
};
Mark mark();
// Whether changes_since() can tell what has happened after the mark.
bool can_continue(const Mark& mark);
// How many rows of the relations have been recorded after the mark.
int64 rows_since(const Mark& mark, const std::set<Oid>& relations);
// Like changes_for(), but the change is from the mark to the present, so it takes back the earlier rows that a rollback
// has voided since. The captured changes must be only rows.
std::optional<std::shared_ptr<rows::Rows>> changes_since(const Mark& mark, const rows::Layout& wanted);

// Reports what has been captured since the last call and must be logged: the relations whose rows were replaced, and
// the rows of each logged layout.
void take_unlogged(pg::Callback<void(Oid)> replaced,
                   pg::Callback<void(const rows::Layout&, const std::shared_ptr<rows::Rows>&)> changed);

void end_subtransaction(bool committed, SubTransactionId own, SubTransactionId parent);
// Forgets all captured changes, and frees their memory and files.
void clear();
// The same when the transaction is over, which releases those itself.
void end_transaction();

}  // namespace ivm::capture
