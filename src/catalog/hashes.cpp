#include "catalog/hashes.hpp"

#include "plan/layout.hpp"
#include "rows/rows.hpp"

namespace ivm::catalog {
namespace {

std::set<Oid> hashed_types(const View& view) {
  std::set<Oid> result;
  const auto add = [&](algebra::Col col) {
    const algebra::Type& type = *view.plan.columns.type(col);
    result.insert(type.oid);
    if (type.anonymous) result.insert(view.uses.types.begin(), view.uses.types.end());
  };
  for (const plan::Step& step : view.plan.steps) {
    if (!step.stored) continue;
    for (const size_t column : plan::hashed_fields(view.plan, step)) add(step.rel->cols[column]);
    for (const plan::Index& index : step.indexes) {
      for (const plan::Index::Column& column : index.columns) {
        if (column.hashed) add(column.key.as_column());
      }
    }
  }
  return result;
}

bool first_hashes_match(const View& view, const plan::Step& step, Oid backing_table) {
  constexpr int kRows = 16;
  const std::vector<size_t> hashed = plan::hashed_fields(view.plan, step);
  const rows::Shape shape(rows::columns_of(view.plan.columns, step.rel->cols));
  const auto is_boxed = [&](size_t column) { return shape.codec(column).anonymous(); };
  if (hashed.empty() || step.rel->as<algebra::Window>() || std::any_of(hashed.begin(), hashed.end(), is_boxed))
    return true;
  const pg::TransientLocks locks;
  if (!pg::call(ConditionalLockRelationOid, backing_table, AccessShareLock) || !pg::class_row(backing_table))
    return true;
  const pg::Table table(backing_table, NoLock);
  const size_t field = shape.width() + (step.rel->as<algebra::Reduce>() ? size_t{plan::kGroupHash} : plan::kRowHash);
  TupleTableSlot* slot = pg::call(table_slot_create, static_cast<Relation>(table), nullptr);
  TableScanDesc scan = pg::call([&] { return table_beginscan_strat(table, SnapshotSelf, 0, nullptr, false, false); });
  bool match = true;
  for (int i = 0; match && i < kRows && pg::call(table_scan_getnextslot, scan, ForwardScanDirection, slot); ++i) {
    pg::call(slot_getallattrs, slot);
    match = slot->tts_isnull[field] || shape.hash({slot->tts_values, slot->tts_isnull}, hashed,
                                                  rows::Sameness::kEquality) == DatumGetUInt64(slot->tts_values[field]);
  }
  pg::call(table_endscan, scan);
  pg::call(ExecDropSingleTupleTableSlot, slot);
  return match;
}

}  // namespace

std::set<std::string> non_builtin_hash_functions(const View& view) {
  std::set<Oid> types;
  for (const Oid type : hashed_types(view)) types.merge(pg::types_within(type));
  std::set<std::string> result;
  for (const Oid type : types) {
    const TypeCacheEntry& entry =
        *pg::call(lookup_type_cache, type, TYPECACHE_HASH_PROC | TYPECACHE_HASH_EXTENDED_PROC);
    const Oid function = entry.hash_extended_proc != InvalidOid ? entry.hash_extended_proc : entry.hash_proc;
    if (entry.typtype != TYPTYPE_BASE || pg::call(get_element_type, type) != InvalidOid ||
        std::max(type, function) < FirstNormalObjectId)
      continue;
    // pg_upgrade keeps the OIDs of types, but not those of functions.
    result.insert("hash " + std::to_string(type) + " " +
                  (function != InvalidOid ? pg::call(get_func_name, function) : ""));
  }
  return result;
}

bool stored_hashes_match(const View& view) {
  const std::optional<Stores> stores = find_stores(view);
  return !stores || std::all_of(stores->backing_tables.begin(), stores->backing_tables.end(), [&](const auto& entry) {
    return first_hashes_match(view, view.plan.steps[entry.first], entry.second.table);
  });
}

}  // namespace ivm::catalog
