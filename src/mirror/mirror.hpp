// A mirror is an ordinary table that the worker keeps equal to a view.
//
// It is an internal subscription, which the worker applies with ordinary DML as the table's owner. The rows and the
// position change in one transaction, so each change arrives exactly once. A position in the state kNew asks for a
// *resync*, which compares the whole table with the whole view, and writes the difference.
//
//   record.hpp    the trigger that says that a table is a mirror, and so carries that fact through a dump
//   requests.hpp  how other transactions ask for a resync
//   mapping.hpp   which tables can be mirrors, and how a row of the view becomes one of the table
//   writes.hpp    the statement that applies a change
//
// This file has the steps that the worker takes. worker/mirrors.hpp decides when.
#pragma once

#include "mirror/record.hpp"

namespace ivm::mirror {

// What a mirror has yet to do.
struct Status {
  bool must_restart = false;  // see restart()
  bool needs_resync = false;
  bool waits_for_view = false;  // the view is unpopulated or suspended
  // Since when the table may have differed from the view, if it does.
  std::optional<TimestampTz> behind_since;

  bool has_work() const { return behind_since.has_value(); }
};
// This takes no lock on the view or the table.
Status status_of(const log::Position& position);

// Puts a position in the state kNew, which takes the place of the requests for a resync, and makes writers log again if
// it was lost. The caller holds the position's lock, and must save it and commit before the next call of advance().
void restart(log::Position& position);

// Applies the logged changes, or does the resync. It may return without either, if something else must commit first.
// If the table does not have the rows that the log implies, it raises an error with the SQLSTATE kDiverged.
void advance(Oid view, Oid table);
inline constexpr int kDiverged = ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION;

// Called for each statement that writes a mirror or one of its partitions.
void note_write(const TriggerData& event);

}  // namespace ivm::mirror
