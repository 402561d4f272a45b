// An incremental view as this session has loaded it, and the session's cache of views. The plan is never stored: each
// session derives it from the view's query.
#pragma once

#include "catalog/backing_tables.hpp"
#include "catalog/basis.hpp"
#include "catalog/dependencies.hpp"
#include "catalog/label.hpp"
#include "frontend/definition.hpp"
#include "plan/clock.hpp"
#include "plan/plan.hpp"

namespace ivm::catalog {

struct View {
  Oid oid = InvalidOid, owner = InvalidOid, schema = InvalidOid;
  std::string name;
  bool deferred = false;
  Oid twin_of = InvalidOid;  // set if it is a twin: see catalog/twins.hpp
  Label label;
  frontend::Uses uses;
  plan::Plan plan;
  plan::PervasiveReads pervasive_reads;
  std::string layout;            // the plan's fingerprint
  std::optional<Stores> stores;  // absent if a backing table or an index is missing, or has another layout
  // Set if the owner lacks a right that maintenance needs, the query is now refused, or another extension has taken a
  // table over. Roles change without firing an event trigger, so a view can have this and stay populated until the next
  // write.
  std::optional<std::string> why_unmaintainable;
  std::string remedy;  // a sentence that tells the user what to do about that

  // Views are maintained in the order of (depth, oid). One that reads no other has depth 0.
  int depth = 0;
  // Every relation whose changes reach this view within the writing transaction: the view itself, its tables with their
  // children, and the same for each immediate view that it reads. See also catalog/dependencies.hpp.
  std::set<Oid> upstream;
  // The immediate views in `upstream` that have a clock. If there are any, the stored rows can be out of date although
  // nothing was written.
  std::set<Oid> clocks;
  bool has_continuous_clock = false;      // one of those has a value that differs for nearly every reader
  bool may_fail_under_old_clock = false;  // see plan::may_fail_under_old_clock
  // The settings under which maintenance runs, and so does a read that includes uncommitted writes.
  pg::ParsedSettings settings;

  // A stale view has been invalidated. The next load_view checks its basis, and either keeps it or reads it again. Code
  // that holds it may finish its work.
  bool is_stale() const { return generation != checked; }
  // Whether the relation has been invalidated after the view had that generation.
  bool invalidated_since(Oid relation, uint64 since) const {
    const auto found = watched.find(relation);
    return found != watched.end() && found->second > since;
  }
  uint64 generation = 0;  // counts its invalidations
  uint64 checked = 0;     // the generation at which it was last known to be right
  bool obsolete = false;  // it must be read again, whatever its basis says
  // The relations whose invalidation makes it stale, each with the generation that its last one began.
  std::map<Oid, uint64> watched;
  Basis basis;
  // Maintenance keeps its prepared queries here.
  std::shared_ptr<void> program;
};
using ViewPtr = std::shared_ptr<View>;

// Reads a view from the catalogs, or takes it from the cache. Refuses a query that cannot be maintained.
ViewPtr load_view(Oid oid);
// The same, but returns null unless the view is "live": it exists, is incremental and is populated. It keeps an
// AccessShareLock on the view.
ViewPtr live_view(Oid oid);
// Like live_view, but releases its locks before it returns. A writer that kept them, or held one while it waited for
// the next, could deadlock with a transaction that locks several views.
ViewPtr live_view_without_locks(Oid oid);
// The live views that scan a relation.
std::vector<ViewPtr> readers_of(Oid relation);

// While one exists, a cached view that is out of date is still used if loading it again would have to wait. A commit
// needs that once it holds key locks. It applies to the views that the commit only reads, or only logs changes for.
// That is safe because it has looked them up under its locks, which keep what it needs of them from changing.
class LoadsWithoutWaiting {
 public:
  LoadsWithoutWaiting();

 private:
  pg::Override<bool> may_wait_;
};

// A number that changes whenever a result of the functions above may have changed. Other caches compare it to know when
// to discard their contents.
uint64 cache_generation();
// Makes an invalidation of the relation change cache_generation().
void watch(Oid relation);
// Makes the next load_view read the view again. It is needed after an error, which may leave prepared queries in any
// state.
void forget_view(Oid oid);
// Called at commit. Until then, a rollback would discard what readers_of has cached in this transaction.
void keep_readers();
void register_invalidations();

}  // namespace ivm::catalog
