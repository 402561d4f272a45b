// The properties of a view that are not part of its query. They are stored as a security label on the view, because
// pg_dump and pg_upgrade preserve those.
#pragma once

#include "algebra/cost_rules.hpp"
#include "optimize/cuts.hpp"
#include "pg/session.hpp"

namespace ivm::catalog {

struct Label {
  static constexpr const char* kProvider = "ivm";

  pg::Settings settings;   // the pinned settings, from the session that created the view
  std::string layout;      // the fingerprint under which its rows were stored
  bool suspended = false;  // ivm marked it unpopulated; see catalog/suspension.hpp
  bool damaged = false;    // its stored rows do not match its tables, and it has yet to be rebuilt

  std::set<std::string> trusted;  // the signatures of its trusted functions; see catalog/trust.hpp
  algebra::CostRules disabled_rules;
  optimize::ChosenCuts cuts;  // where it keeps partial aggregates; see optimize/partial_aggregates.hpp
  std::set<int> escrow;       // the steps whose backing tables may hold deposits; see store/escrow.hpp

  // How far a deferred view may fall behind, in microseconds. Absent if it is refreshed only by hand.
  std::optional<int64> lag = USECS_PER_SEC;

  bool operator==(const Label&) const = default;

  // The label for a view that this session creates.
  static Label of_this_session();
  // A view that has no label gets this session's settings, and trusts no function.
  static Label read(Oid view);
  void write(Oid view) const;
  static void erase(Oid view);
  static void register_provider();
};

}  // namespace ivm::catalog
