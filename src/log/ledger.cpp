#include "log/ledger.hpp"

#include "pg/session.hpp"

namespace ivm::log {
namespace {

Oid find(const char* name) {
  return pg::call([&] { return get_relname_relid(name, get_namespace_oid("ivm", true)); });
}

// Every commit that logs opens a ledger, so their OIDs are kept until the server invalidates them.
Oid find_cached(const char* name) {
  static std::map<std::string_view, Oid>* known = nullptr;
  if (known == nullptr) {
    known = new std::map<std::string_view, Oid>;
    const RelcacheCallbackFunction forget = [](Datum /*argument*/, Oid relation) {
      for (auto& entry : *known)
        entry.second = relation == InvalidOid || relation == entry.second ? InvalidOid : entry.second;
    };
    pg::call(CacheRegisterRelcacheCallback, forget, Datum{0});
  }
  Oid& oid = (*known)[name];
  if (oid == InvalidOid) oid = find(name);
  return oid;
}

HeapTuple form(Relation table, pg::Row row) {
  return heap_form_tuple(RelationGetDescr(table), const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls));
}

}  // namespace

bool is_ledger(Oid relation) {
  return relation != InvalidOid && (relation == find("log") || relation == find("positions"));
}

bool has_ledgers() { return find("log_order") != InvalidOid && find("positions_order") != InvalidOid; }

bool ledgers_have_writers() {
  int total = 0;
  for (const char* name : {"log", "positions"}) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, find(name));
    int count = 0;
    pg::call(GetLockConflicts, &tag, ShareLock, &count);
    total += count;
  }
  return total > 0;
}

Ledger::Ledger(const char* name, LOCKMODE lock) : table_(find_cached(name), lock) {}

// The catalog routines suit any table whose indexes are plain.
void Ledger::insert(pg::Row row) const {
  pg::call([&] { CatalogTupleInsert(table_, form(table_, row)); });
}

void Ledger::update(ItemPointer place, pg::Row row) const {
  pg::call([&] { CatalogTupleUpdate(table_, place, form(table_, row)); });
}

void Ledger::remove(ItemPointer place) const {
  pg::call([&] {
    TM_FailureData failure;
    table_tuple_delete(table_, place, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot, false, &failure, false);
  });
}

void Ledger::scan(std::span<ScanKeyData> keys, pg::Callback<bool(pg::Row, ItemPointer)> visit) const {
  const pg::Untracked untracked;
  const pg::Table index(pg::call([&] { return linitial_oid(RelationGetIndexList(table_)); }), AccessShareLock);
  SysScanDesc scan = pg::call([&] {
    return systable_beginscan_ordered(table_, index, GetActiveSnapshot(), static_cast<int>(keys.size()), keys.data());
  });
  const TupleDesc columns = RelationGetDescr(table_);
  auto* values = pg::allocate<Datum>(columns->natts);
  auto* nulls = pg::allocate<bool>(columns->natts);
  pg::Arena scratch;
  while (HeapTuple tuple = pg::call(systable_getnext_ordered, scan, ForwardScanDirection)) {
    pg::check_interrupts();
    scratch.reset();
    const pg::Use per_row(scratch);
    pg::call(heap_deform_tuple, tuple, columns, values, nulls);
    if (!visit({values, nulls}, &tuple->t_self)) break;
  }
  pg::call(systable_endscan_ordered, scan);
}

ScanKeyData Ledger::relation_is(Oid relation, StrategyNumber strategy) {
  ScanKeyData key;
  pg::call(ScanKeyInit, &key, AttrNumber{1}, strategy,
           Oid{strategy == BTEqualStrategyNumber ? Oid{F_OIDEQ} : Oid{F_OIDGT}}, ObjectIdGetDatum(relation));
  return key;
}

}  // namespace ivm::log
