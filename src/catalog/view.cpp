#include "catalog/view.hpp"

#include "catalog/pinned.hpp"
#include "catalog/planning.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/signatures.hpp"
#include "catalog/stack_limit.hpp"
#include "catalog/twins.hpp"
#include "pg/lock_set.hpp"
#include "pg/memory.hpp"

namespace ivm::catalog {
namespace {

// An invalidation can arrive while any of this is in use, so the callbacks only mark entries as out of date.
struct Cache {
  std::map<Oid, ViewPtr> views;
  // The result of views_using for each relation, or nothing once the relation has been invalidated.
  std::map<Oid, std::optional<std::set<Oid>>> users;
  // The result of readers_of for each relation, with the generation in which it is valid.
  std::map<Oid, std::pair<uint64, std::vector<std::weak_ptr<View>>>> readers;
  std::set<Oid> relations;   // every relation that something in this cache depends on
  std::set<uint32> objects;  // Basis::objects of all views
  uint64 generation = 1;
  bool provisional = false;  // some of `users` were read by a transaction that has not committed
  // While a view loads, its dependencies are not known yet. So the relations that are invalidated meanwhile are
  // collected in `missed`, and checked afterwards. `loading` counts nested loads.
  int loading = 0;
  std::vector<Oid> missed;
  Oid listed = InvalidOid;  // the relation whose readers are being listed, until it is invalidated
  bool may_wait = true;     // false while a LoadsWithoutWaiting exists
};

// The cache is never destroyed, because at exit the server may already have freed the memory that it points into.
Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

void make_obsolete(View& view) {
  ++view.generation;
  view.obsolete = true;
}

void on_relation(Datum /*argument*/, Oid relation) {
  Cache& all = cache();
  if (all.loading > 0) pg::entry([&] { all.missed.push_back(relation); });
  if (relation == InvalidOid || relation == all.listed) all.listed = InvalidOid;
  forget_signature_of(relation);
  // A rollback may restore a view that was dropped, or that was made to read other tables, without invalidating the
  // view's tables. So an invalidation during an abort discards all of `users`.
  const bool undone = all.provisional && !IsTransactionState();
  if (undone) all.provisional = false;
  if (relation != InvalidOid && !undone && !all.relations.contains(relation)) return;
  ++all.generation;
  for (const auto& [oid, view] : all.views) {
    if (relation == InvalidOid) make_obsolete(*view);
    if (const auto watch = view->watched.find(relation); watch != view->watched.end())
      watch->second = ++view->generation;
  }
  for (auto& [oid, users] : all.users) {
    if (undone || relation == InvalidOid || relation == oid) users.reset();
  }
}

void on_object(Datum argument, int cache_id, uint32 hash) {
  Cache& all = cache();
  if ((cache_id != TYPEOID && cache_id != PROCOID) || hash == 0) return on_relation(argument, InvalidOid);
  if (!all.objects.contains(hash)) return;
  if (all.loading > 0) pg::entry([&] { all.missed.push_back(InvalidOid); });
  ++all.generation;
  for (const auto& [oid, view] : all.views) {
    if (view->basis.objects.contains(hash)) make_obsolete(*view);
  }
}

// The database counts as a role, because its owner has the rights of pg_database_owner.
void on_role(Datum /*argument*/, int /*cache_id*/, uint32 /*hash*/) {
  Cache& all = cache();
  if (all.loading > 0) pg::entry([&] { all.missed.push_back(InvalidOid); });
  forget_signatures_of_roles();
  ++all.generation;
  for (const auto& [oid, view] : all.views) ++view->generation;
}

// Sets `upstream`, `depth` and `watched`. It loads the incremental views that this one reads.
void add_relations(View& view, const std::vector<Oid>& scanned) {
  view.upstream.insert(view.oid);
  for (const Oid source : scanned) {
    view.upstream.insert(source);
    if (!is_incremental(source)) continue;
    const ViewPtr base = load_view(source);
    view.depth = std::max(view.depth, base->depth + 1);
    if (base->deferred) continue;
    view.upstream.insert(base->upstream.begin(), base->upstream.end());
    view.clocks.insert(base->clocks.begin(), base->clocks.end());
    view.has_continuous_clock |= base->has_continuous_clock;
  }
  for (const auto* relations : {&view.uses.relations, &view.upstream}) {
    for (const Oid relation : *relations) view.watched[relation] = 0;
  }
  if (!view.stores) return;
  for (const auto& [step, store] : view.stores->backing_tables) view.watched[store.table] = 0;
}

// Call it after add_relations().
void add_own_clock(View& view) {
  const bool through_views = !view.clocks.empty();
  if (view.deferred) return;
  for (const algebra::ClockValue& value : plan::clock_values(view.plan)) {
    view.clocks.insert(view.oid);
    view.has_continuous_clock |= value.pace != algebra::Pace::kSteps && !value.pervasive;
  }
  if (view.clocks.empty()) return;
  view.pervasive_reads = plan::pervasive_reads(view.plan);
  const bool checks_rows =
      view.stores && (view.stores->rows.runs_user_code || !view.stores->rows.unique_columns.empty());
  view.may_fail_under_old_clock = checks_rows || plan::may_fail_under_old_clock(view.plan, through_views);
}

ViewPtr read_view(Oid oid) {
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  ViewPtr view = std::make_shared<View>();
  view->oid = oid;
  {
    const pg::Table relation(oid, AccessShareLock);
    view->owner = relation->rd_rel->relowner;
    view->schema = RelationGetNamespace(relation);
    view->name = RelationGetRelationName(relation);
  }
  view->deferred = is_deferred(oid);
  view->twin_of = view_of_twin(oid);
  view->label = Label::read(oid);
  derive_plan(*view);
  view->stores = find_stores(*view);
  if (const auto obstacle = find_unmaintainable(*view)) {
    view->why_unmaintainable = obstacle->reason;
    view->remedy = obstacle->remedy;
  }
  const std::vector<Oid> scanned = tables_scanned_by(*view);
  add_relations(*view, scanned);
  add_own_clock(*view);
  view->uses.user_code |= view->stores && view->stores->rows.runs_user_code;
  view->settings = settings_of(*view);
  view->basis = Basis::of(*view, scanned);
  return view;
}

ViewPtr fresh_from_cache(Oid oid) {
  const auto known = cache().views.find(oid);
  return known != cache().views.end() && !known->second->is_stale() ? known->second : nullptr;
}

// The locks on what loading a view opens, including what loading the views beneath it does.
std::vector<pg::Lock> locks_to_load(Oid view) {
  std::set<Oid> opened{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const std::set<Oid> named = relations_in_rule_of(pending.back());
    pending.pop_back();
    for (const Oid relation : named) {
      if (!opened.insert(relation).second) continue;
      if (is_incremental(relation) ? !fresh_from_cache(relation) : pg::call(get_rel_relkind, relation) == RELKIND_VIEW)
        pending.push_back(relation);
    }
  }
  std::vector<pg::Lock> locks;
  pg::add_locks_on(opened, AccessShareLock, locks);
  return locks;
}

// The cached view if it is up to date, or if loading it again would wait where that is not allowed. Otherwise null.
ViewPtr usable_from_cache(Oid oid) {
  Cache& all = cache();
  const auto known = all.views.find(oid);
  if (known == all.views.end()) return nullptr;
  ViewPtr view = known->second;
  if (!view->is_stale()) return view;
  // A view that this transaction maintains may have been given new backing tables.
  if (all.may_wait || pg::Lock::on_relation(oid, RowExclusiveLock).is_held()) return nullptr;
  std::vector locks{pg::Lock::on_relation(oid, AccessShareLock)};
  pg::add_locks_on(view->uses.relations, AccessShareLock, locks);
  if (pg::LockSet().try_acquire(locks)) return nullptr;
  // Whatever is derived from it is out of date too.
  ++all.generation;
  if (all.loading > 0) all.missed.push_back(InvalidOid);
  return view;
}

// The stale view from the cache, if nothing that it depends on turns out to have changed.
ViewPtr revalidated(Oid oid) {
  const auto known = cache().views.find(oid);
  ViewPtr view = known != cache().views.end() && !known->second->obsolete ? known->second : nullptr;
  if (!view) return nullptr;
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const uint64 generation = view->generation;
  if (!view->basis.holds_for(*view)) make_obsolete(*view);
  if (view->generation != generation) return nullptr;
  view->checked = generation;
  return view;
}

void drop_unused_views() {
  std::vector<Oid> unused;
  for (const auto& [oid, view] : cache().views) {
    if (view.use_count() == 1 && view->is_stale() && (view->obsolete || !is_populated(oid))) unused.push_back(oid);
  }
  for (const Oid oid : unused) cache().views.erase(oid);
}

std::vector<ViewPtr> list_readers(Oid relation) {
  std::optional<std::set<Oid>> users = cache().users[relation];
  if (!users) {
    const uint64 before = cache().generation;
    users = views_using(RelationRelationId, relation);
    if (cache().generation == before) cache().users[relation] = users;
    cache().provisional = true;
  }
  std::vector<ViewPtr> result;
  for (const Oid oid : *users) {
    if (ViewPtr view = live_view_without_locks(oid); view && view->uses.tables.contains(relation))
      result.push_back(std::move(view));
  }
  return result;
}

}  // namespace

LoadsWithoutWaiting::LoadsWithoutWaiting() : may_wait_(cache().may_wait, false) {}

ViewPtr load_view(Oid oid) {
  Cache& all = cache();
  if (ViewPtr view = usable_from_cache(oid)) return view;
  if (all.loading > kMostViewsBeneath) throw stack_too_high(", or a view that reads itself");
  if (all.loading == 0) all.missed.clear();
  const size_t start = all.missed.size();
  const pg::Override<int> loading(all.loading, all.loading + 1);
  if (ViewPtr view = revalidated(oid)) return view;
  const auto read = [&] {
    ViewPtr result = read_view(oid);
    if (result->depth > kMostViewsBeneath) throw stack_too_high();
    return result;
  };
  // Loading a view loads those beneath it. A stack that is too high is the fault of the view on top.
  const ViewPtr view = all.loading == 1 ? pg::naming_view(oid, read) : read();
  for (size_t i = start; i < all.missed.size(); ++i) {
    if (all.missed[i] == InvalidOid || view->watched.contains(all.missed[i])) make_obsolete(*view);
  }
  all.generation += view->generation;
  for (const auto& [relation, generation] : view->watched) all.relations.insert(relation);
  all.objects.insert(view->basis.objects.begin(), view->basis.objects.end());
  if (all.may_wait && all.loading == 1) drop_unused_views();
  // A view that is no longer in the cache would miss its invalidations.
  if (const auto old = all.views.find(oid); old != all.views.end()) make_obsolete(*old->second);
  return all.views[oid] = view;
}

ViewPtr live_view(Oid oid) {
  const auto live = [&] { return is_incremental(oid) && is_populated(oid); };
  watch(oid);
  if (!live()) return nullptr;
  pg::call(LockRelationOid, oid, AccessShareLock);
  return live() ? load_view(oid) : nullptr;
}

ViewPtr live_view_without_locks(Oid oid) {
  watch(oid);
  if (!is_populated(oid) || !is_incremental(oid)) return nullptr;
  if (ViewPtr view = fresh_from_cache(oid)) return view;
  const pg::TransientLocks transient;
  if (ViewPtr view = usable_from_cache(oid)) return view;
  // A commit that may not wait does without the relations further down.
  if (cache().may_wait) pg::LockSet().acquire(locks_to_load(oid));
  return live_view(oid);
}

std::vector<ViewPtr> readers_of(Oid relation) {
  const uint64 generation = cache().generation;
  std::vector<ViewPtr> result;
  if (const auto known = cache().readers.find(relation);
      known != cache().readers.end() && known->second.first == generation) {
    for (const std::weak_ptr<View>& view : known->second.second) result.emplace_back(view);
    return result;
  }
  watch(relation);
  // An online build locks no table. So a listing may pass a view just before its switch, and reach the twin when that
  // is gone. The switch has invalidated the relation in between, and the next listing finds the view.
  constexpr int kMostListings = 4;
  for (int listings = 1;; ++listings) {
    const pg::Override<Oid> listing(cache().listed, relation);
    result = list_readers(relation);
    pg::call(AcceptInvalidationMessages);
    if (cache().listed == relation || listings == kMostListings) break;
  }
  cache().readers[relation] = {generation, {result.begin(), result.end()}};
  return result;
}

uint64 cache_generation() { return cache().generation; }

void watch(Oid relation) { cache().relations.insert(relation); }

void forget_view(Oid oid) {
  on_relation(0, oid);
  if (const auto known = cache().views.find(oid); known != cache().views.end()) make_obsolete(*known->second);
}

void keep_readers() { cache().provisional = false; }

void register_invalidations() {
  pg::call([] {
    follow_class_changes();
    CacheRegisterRelcacheCallback(on_relation, 0);
    for (const int id : {TYPEOID, PROCOID, NAMESPACEOID, OPEROID, ENUMOID, COLLOID, TSCONFIGOID, CLAOID, AMPROCNUM})
      CacheRegisterSyscacheCallback(id, on_object, 0);
    for (const int id : {AUTHOID, AUTHMEMROLEMEM, DATABASEOID}) CacheRegisterSyscacheCallback(id, on_role, 0);
  });
}

}  // namespace ivm::catalog
