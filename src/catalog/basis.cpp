#include "catalog/basis.hpp"

#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/signatures.hpp"
#include "catalog/view.hpp"

namespace ivm::catalog {
namespace {

std::map<Oid, uint64> children_of(const View& view, const std::vector<Oid>& scanned) {
  std::map<Oid, uint64> result;
  for (const Oid table : scanned) {
    if (!view.uses.tables.contains(table)) result[table] = signature_of_class(table);
  }
  return result;
}

// Whether the view, its label, its backing tables and their indexes are as they were.
bool own_relations_hold(const View& view) {
  // A command that changes what a function or a type means invalidates the views that use it.
  if (view.uses.user_code || !view.uses.functions.empty() || !view.uses.types.empty()) return false;
  if (signature_of_relation(view.oid) != view.basis.own || Label::read(view.oid) != view.label ||
      find_stores(view) != view.stores)
    return false;
  view.stores.value().rows.known_leaves = {};
  for (const auto& [step, store] : view.stores.value().backing_tables) store.known_leaves = {};
  return std::ranges::all_of(view.stores.value().backing_tables, [&](const auto& entry) {
    return signature_of_class(entry.second.table) == view.basis.backing_classes.at(entry.first);
  });
}

}  // namespace

Basis Basis::of(const View& view, const std::vector<Oid>& scanned) {
  Basis basis;
  basis.own = signature_of_relation(view.oid);
  basis.roles[view.owner] = signature_of_role(view.owner);
  for (const Oid relation : view.uses.relations) {
    basis.named[relation] = signature_of_relation(relation);
    if (const auto row = pg::class_row(relation); row && row->relkind == RELKIND_VIEW)
      basis.roles[row->relowner] = signature_of_role(row->relowner);
  }
  basis.children = children_of(view, scanned);
  for (const Oid table : view.uses.tables) {
    if (!is_incremental(table)) continue;
    const ViewPtr base = load_view(table);
    basis.beneath[table] = base;
    basis.objects.insert(base->basis.objects.begin(), base->basis.objects.end());
  }
  if (view.stores) {
    for (const auto& [step, store] : view.stores->backing_tables)
      basis.backing_classes[step] = signature_of_class(store.table);
  }
  for (const Oid type : view.uses.types)
    basis.objects.insert(pg::call([&] { return GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type)); }));
  for (const Oid function : view.uses.functions)
    basis.objects.insert(pg::call([&] { return GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function)); }));
  return basis;
}

bool Basis::holds_for(const View& view) const {
  const auto is_same_role = [](const auto& entry) { return signature_of_role(entry.first) == entry.second; };
  if (!view.stores || view.why_unmaintainable || !std::ranges::all_of(roles, is_same_role)) return false;
  const auto was_invalidated = [&](Oid relation) { return view.invalidated_since(relation, view.checked); };
  const auto is_same = [&](const auto& entry) {
    return !was_invalidated(entry.first) || signature_of_relation(entry.first) == entry.second;
  };
  // A commit that may not wait can be given a stale view.
  const auto is_kept = [](const auto& entry) {
    const ViewPtr base = load_view(entry.first);
    return base == entry.second.lock() && !base->is_stale();
  };
  const auto is_backing = [&](const auto& entry) { return was_invalidated(entry.second.table); };
  if (!std::ranges::all_of(named, is_same) || !std::ranges::all_of(beneath, is_kept)) return false;
  const bool own = was_invalidated(view.oid) || std::ranges::any_of(view.stores->backing_tables, is_backing);
  if (own && !own_relations_hold(view)) return false;
  const auto is_source = [&](const auto& entry) { return was_invalidated(entry.first); };
  if (!own && std::ranges::none_of(named, is_source) && std::ranges::none_of(children, is_source)) return true;
  return children_of(view, tables_scanned_by(view)) == children && !find_unmaintainable(view);
}

}  // namespace ivm::catalog
