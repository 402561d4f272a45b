// How far each consumer of the log has read. A consumer is a deferred view, or a subscription to a view.
#pragma once

#include "log/cursor.hpp"

namespace ivm::log {

struct Position {
  Oid view = InvalidOid;
  std::string name;  // of the subscription; empty for the view itself
  Oid role = InvalidOid;
  std::optional<Cursor> cursor;  // absent before a subscription's first read, and once it is lost
  bool lost = false;             // it fell too far behind, and the log has moved on
  TimestampTz moved_at = 0;
  std::string error;  // why the worker's last attempt failed

  bool is_subscription() const { return !name.empty(); }
  // These two need the position's lock, and a snapshot taken after it.
  void save() const;
  void erase() const;
};

// Under the active snapshot. InvalidOid stands for all views.
std::vector<Position> positions_of(Oid view);
std::optional<Position> find_position(Oid view, const std::string& name);

// Makes this transaction the only one that moves a position. Without `wait` it says whether it could.
bool lock_position(Oid view, const std::string& name, bool wait = true);

}  // namespace ivm::log
