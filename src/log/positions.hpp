// How far each consumer of the log has read. A consumer is a deferred view, or a subscription to a view.
#pragma once

#include "log/cursor.hpp"
#include "rows/value.hpp"

namespace ivm::log {

// The worker notifies subscribers on this channel.
inline constexpr const char* kFeedChannel = "ivm_changes";
// The name of a mirror's position starts with this.
inline constexpr std::string_view kMirrorPrefix{"\0mirror ", 8};

// A row of ivm.positions. Once it is committed, it keeps the entries that its cursor does not cover from being trimmed.
// If the consumer reads the log from a position that is not committed yet, the relations that it reads must have no
// writers meanwhile. Otherwise another consumer could trim an entry that this one will need.
struct Position {
  enum class State : char {
    kNew = 'n',  // a subscription that has yet to read the whole view
    kActive = 'a',
    kLost = 'l',  // it fell too far behind, and the log no longer keeps entries for it
  };

  Oid view = InvalidOid;
  std::string name;  // of the subscription; empty for the view itself
  Oid role = InvalidOid;
  Cursor cursor;
  State state = State::kActive;
  TimestampTz moved_at = 0;
  std::string error;  // why the worker's last attempt failed

  bool is_subscription() const { return !name.empty(); }
  // A subscription that ivm keeps for itself. Its name starts with a zero byte, which no name of a user's can contain.
  bool is_internal() const { return name.starts_with('\0'); }
  bool is_mirror() const { return name.starts_with(kMirrorPrefix); }
  bool is_lost() const { return state == State::kLost; }
  // These two need the position's lock, and a snapshot taken after it.
  void save() const;
  void erase() const;
};

// The positions of a view and its subscriptions that the active snapshot sees. InvalidOid stands for all views.
std::vector<Position> positions_of(Oid view);
std::optional<Position> find_position(Oid view, const std::string& name);

// Once a subscription has committed, any transaction that locks the view sees it, and logs its changes. This waits for
// the writers that hold a lock already. It makes nobody else wait.
void wait_for_unlogged_writers(Oid view);

// Locks a position, so that no other transaction can move it.
void lock_position(Oid view, const std::string& name);
// The same, but it returns false if the lock is busy.
bool try_lock_position(Oid view, const std::string& name);
// The lock that lock_position takes, in exclusive mode.
LOCKTAG position_lock(Oid view, const std::string& name);

}  // namespace ivm::log
