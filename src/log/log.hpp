// The log of committed changes, for deferred views and subscriptions. Each relation has one, shared by its consumers.
//
// Writers only append: an entry is a batch of one transaction's net changes to one relation. All reading is under
// the active snapshot.
#pragma once

#include "log/cursor.hpp"
#include "rows/layout.hpp"

namespace ivm::log {

// These return the bytes that they have written.
size_t append(const rows::Layout& layout, const rows::Rows& rows);
// Says that the relation's rows were replaced, by changes that are not in the log.
size_t append_replacement(Oid relation);

enum class Gaps { kMatter, kIgnored };

// Gives the changes that `after` does not cover, as rows of `wanted`. Returns false if it cannot: rows were
// replaced (unless that is ignored), or were logged without one of the attributes.
bool read(const rows::Layout& wanted, const Cursor& after, Gaps gaps, rows::Consumer consume);

struct Backlog {
  int64 rows = 0, bytes = 0;
  std::optional<TimestampTz> oldest;
};
void add_backlog(Oid relation, const Cursor& after, Backlog& backlog);
// When the first entry that `after` does not cover was written, if there is one.
std::optional<TimestampTz> first_unread(Oid relation, const Cursor& after);

// Removes the entries that all the cursors cover, among those that `after` does not.
void trim(Oid relation, const std::vector<Cursor>& cursors, const Cursor& after);
std::vector<Oid> logged_relations();

}  // namespace ivm::log
