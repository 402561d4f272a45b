// What a view remembers beyond its query. It is kept as a security label, which dumps and upgrades carry along.
#pragma once

#include "pg/session.hpp"

namespace ivm::catalog {

struct Label {
  static constexpr const char* kProvider = "ivm";

  pg::Settings settings;   // of the session that created the view
  std::string layout;      // the fingerprint under which its rows were stored
  bool suspended = false;  // it was unpopulated because capture stopped, and is rebuilt when that resumes
  bool damaged = false;    // its stored rows do not match its tables, and it has yet to be rebuilt

  // For a deferred view, in microseconds. Absent if it is refreshed by hand.
  std::optional<int64> lag = USECS_PER_SEC;

  bool operator==(const Label&) const = default;

  static Label of_this_session();
  // That of this session if the view has none.
  static Label read(Oid view);
  void write(Oid view) const;
  static void erase(Oid view);
  static void register_provider();
};

}  // namespace ivm::catalog
