// The log of committed changes, for deferred views and subscriptions. Each relation has one, shared by its consumers.
//
// Writers only append: an entry is a batch of one transaction's net changes to one relation. All reading is under
// the active snapshot.
#pragma once

#include "log/cursor.hpp"
#include "rows/layout.hpp"

namespace ivm::log {

// Logs changes to the layout's relation. Returns about how many bytes that takes on disk.
size_t append(const rows::Layout& layout, const rows::Rows& rows);
// Logs that the relation's rows were replaced by changes that are not in the log, as by TRUNCATE. Returns the same.
size_t append_replacement(Oid relation);

// Whether a reader fails at an entry of append_replacement, or skips it. One that skips those also takes an entry from
// before the relation gained its last columns, with NULL in them.
enum class Gaps { kMatter, kIgnored };

// Passes the changes that `after` does not cover to `consume`, as rows of `wanted`. Returns false if it cannot, because
// rows were replaced (unless `gaps` is kIgnored), or were logged without one of the wanted attributes.
bool read(const rows::Layout& wanted, const Cursor& after, Gaps gaps, rows::Consumer consume);

// How much a consumer has yet to read.
struct Backlog {
  int64 rows = 0, bytes = 0;
  std::optional<TimestampTz> oldest;
  bool has_gap = false;  // an entry is from append_replacement
};
// Adds the relation's entries that `after` does not cover.
void add_backlog(Oid relation, const Cursor& after, Backlog& backlog);
// When the first entry that `after` does not cover was written, if there is one.
std::optional<TimestampTz> first_unread(Oid relation, const Cursor& after);

// Removes the entries that all the cursors cover. Those that `after` covers are not looked at.
void trim(Oid relation, const std::vector<Cursor>& cursors, const Cursor& after);
// The relations that have entries.
std::vector<Oid> logged_relations();

}  // namespace ivm::log
