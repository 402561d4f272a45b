// An incremental view as this session knows it. The plan is never stored: each session derives it from the query.
#pragma once

#include "catalog/backing_tables.hpp"
#include "catalog/label.hpp"
#include "frontend/definition.hpp"
#include "plan/plan.hpp"

namespace ivm::catalog {

struct View {
  Oid oid = InvalidOid, owner = InvalidOid, schema = InvalidOid;
  std::string name;
  bool deferred = false;
  Label label;
  frontend::Uses uses;
  plan::Plan plan;
  std::string layout;            // the plan's fingerprint
  std::optional<Stores> stores;  // absent if a piece is missing, or has another layout
  // Set if the owner may not do what maintenance does. Roles change without an event trigger firing, so this can
  // be true of a populated view until the next write.
  std::optional<std::string> why_unmaintainable;

  // Views are maintained in the order of (depth, oid). One that reads no other has depth 0.
  int depth = 0;
  // Every relation through which a write reaches it: its tables with their children, and the same for
  // immediate views below.
  std::set<Oid> upstream;
  // What maintenance and dirty reads must run under.
  pg::ParsedSettings settings;

  // Counts invalidations. Above zero the view is out of date, though whoever holds it may finish with it.
  uint64 generation = 0;
  std::set<Oid> watched;
  // Maintenance keeps its prepared queries here.
  std::shared_ptr<void> program;
};
using ViewPtr = std::shared_ptr<View>;

// Reads a view from the catalogs, or takes it from the cache. Refuses a query that cannot be maintained.
ViewPtr load_view(Oid oid);
// The same, but null if the relation is gone, is not incremental, or is not populated.
ViewPtr live_view(Oid oid);
// The live views that scan a relation.
std::vector<ViewPtr> readers_of(Oid relation);

// Changes whenever something that these functions have returned may have changed.
uint64 cache_generation();
// Makes a change to the relation count as such a change.
void watch(Oid relation);
// After an error, prepared queries may be in any state.
void forget_view(Oid oid);
// At commit: what readers_of has found in this transaction holds from now on.
void keep_readers();
void register_invalidations();

}  // namespace ivm::catalog
