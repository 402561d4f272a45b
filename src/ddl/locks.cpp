#include "ddl/locks.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "log/positions.hpp"

namespace ivm::ddl {
namespace {

bool may_block_writers(Oid role, Oid view) {
  const std::set<Oid> tables = catalog::tables_named_by(view);
  return std::all_of(tables.begin(), tables.end(),
                     [&](Oid table) { return pg::call(pg_class_aclcheck, table, role, ACL_TRIGGER) == ACLCHECK_OK; });
}

}  // namespace

bool owner_may_block_writers(Oid view) {
  const std::optional<pg::ClassRow> row = pg::class_row(view);
  return row && may_block_writers(row->relowner, view);
}

void add_locks_against_writers_beneath(const std::set<Oid>& views, std::vector<pg::Lock>& locks) {
  // A commit that maintains these views also maintains those above them. Its writes may be to any table beneath either.
  const auto counts = [](Oid view) {
    return (catalog::is_populated(view) || catalog::is_suspended(view)) &&
           (owner_may_block_writers(view) || may_block_writers(GetUserId(), view));
  };
  std::set<Oid> above = views;
  std::erase_if(above, std::not_fn(counts));
  above.merge(catalog::views_above(above, counts));
  pg::add_locks_on(catalog::base_tables_beneath(above), ShareRowExclusiveLock, locks);
}

void exclude_writers(const std::set<Oid>& views) {
  pg::acquire_all([&](std::vector<pg::Lock>& locks) { add_locks_against_writers_beneath(views, locks); });
}

void add_locks_to_build(Oid view, bool deferred, std::vector<pg::Lock>& locks) {
  if (deferred) locks.push_back({log::position_lock(view, ""), ExclusiveLock});
  // Without that right the build will fail, and until then it must not hold up other roles' views.
  const bool catches_up = deferred && owner_may_block_writers(view);
  for (const Oid relation : catalog::with_relations_beneath(catalog::tables_and_children_named_by(view))) {
    locks.push_back(pg::Lock::on_relation(relation, AccessShareLock));
    if (catches_up && catalog::is_deferred(relation))
      locks.push_back({log::position_lock(relation, ""), ExclusiveLock});
  }
}

}  // namespace ivm::ddl
