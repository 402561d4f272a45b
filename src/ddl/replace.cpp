#include "ddl/replace.hpp"

#include "capture/routes.hpp"
#include "catalog/callers.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/triggers.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/locks.hpp"
#include "maintain/deferred.hpp"

namespace ivm::ddl {

void add_locks_to_replace(Oid view, std::vector<pg::Lock>& locks) {
  const bool incremental = catalog::is_incremental(view);
  add_locks_against_writers_beneath(incremental ? std::set{view} : catalog::views_using(RelationRelationId, view),
                                    locks);
  // A writer holds its table while its commit waits for the view, so the view comes second.
  locks.push_back(pg::Lock::on_relation(view, AccessExclusiveLock));
  if (incremental) add_locks_to_build(view, catalog::is_deferred(view), locks);
}

bool gets_rows(Oid view, Unpopulated unpopulated) {
  return unpopulated == Unpopulated::kIsBuilt || catalog::is_populated(view) || catalog::is_suspended(view);
}

void replace(Oid oid, const Definition& definition, Unpopulated unpopulated) {
  const bool builds = gets_rows(oid, unpopulated);
  const std::set<Oid> earlier_tables = catalog::tables_and_children_named_by(oid);
  const size_t width = column_names(oid).size();
  if (catalog::is_incremental(oid)) {
    catalog::drop_stores(oid);
    maintain::drop_positions(oid, maintain::Subscriptions::kKeep);
  }
  write_definition(oid, definition);
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*view);
  if (view->uses.user_code) catalog::resolve_calls_afresh();
  if (builds) {
    check_views_per_table(*view);
    // Loading an empty table is quicker than comparing, if nothing needs the difference.
    const bool followed = !capture::Routes::of(oid)->empty();
    if (!followed) catalog::truncate(oid);
    populate(oid, followed ? Contents::kStale : Contents::kEmpty, Capture::kStarting, Planning::kAfresh);
  }
  update_views_above(oid, width);
  for (const Oid table : earlier_tables) catalog::release_triggers(table);
}

}  // namespace ivm::ddl
