#include "read/takeover.hpp"

#include "catalog/registry.hpp"
#include "catalog/view.hpp"
#include "frontend/takeover.hpp"

namespace ivm::read {
namespace {

// The tables beneath a view, found from the catalogs. Loading the view would cost each session far more, and would lock
// the tables.
std::set<Oid> tables_under(Oid view) {
  std::set<Oid> tables, seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    catalog::watch(relation);
    if (pg::call(get_rel_relkind, relation) != RELKIND_VIEW && !catalog::is_incremental(relation)) {
      tables.insert(relation);
      continue;
    }
    std::ranges::copy_if(catalog::relations_in_rule_of(relation), std::back_inserter(pending),
                         [&](Oid used) { return seen.insert(used).second; });
  }
  return tables;
}

}  // namespace

void refuse_if_taken_over(Oid view) {
  // The generation of the catalog cache at which each view last passed this check.
  static auto* const checked_at = new std::map<Oid, uint64>;
  const uint64 generation = catalog::cache_generation();
  if ((*checked_at)[view] == generation || IsInParallelMode()) return;
  bool complete = true;
  for (const Oid table : tables_under(view)) {
    if (!frontend::may_be_taken_over(table)) continue;
    // A reader of the view does not wait for the table. The next read looks again.
    const pg::TransientLocks locks;
    if (!pg::call(ConditionalLockRelationOid, table, AccessShareLock)) {
      complete = false;
    } else if (const auto takeover = frontend::find_takeover(table)) {
      pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                "incremental view " + pg::relation_label(view) + " cannot be read while " + *takeover,
                frontend::kTakeoverHint);
    }
  }
  if (complete) (*checked_at)[view] = generation;
}

}  // namespace ivm::read
