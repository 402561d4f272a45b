#include "log/log_table.hpp"

#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"

extern "C" {
#include "storage/sinval.h"
}

namespace ivm::log {
namespace {

Oid find(const char* name) {
  return pg::call([&] { return get_relname_relid(name, get_namespace_oid("ivm", true)); });
}

// The OIDs of the log tables, which every commit that logs needs. The cache lasts as long as the session, and forgets
// an OID when the server invalidates that relation.
class OidCache {
 public:
  static Oid lookup(const char* name) {
    if (known_ == nullptr) {
      known_ = new std::map<std::string_view, Oid>;
      pg::call(CacheRegisterRelcacheCallback, forget, Datum{0});
    }
    Oid& oid = (*known_)[name];
    if (oid == InvalidOid) oid = find(name);
    return oid;
  }

 private:
  // InvalidOid stands for all relations.
  static void forget(Datum /*argument*/, Oid relation) {
    for (auto& [name, oid] : *known_) {
      if (relation == InvalidOid || relation == oid) oid = InvalidOid;
    }
  }

  static inline std::map<std::string_view, Oid>* known_ = nullptr;
};

HeapTuple form(Relation table, rows::Row row) {
  return heap_form_tuple(RelationGetDescr(table), const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls));
}

// Whether an index is a valid ascending B-tree on the first `key_count` columns. A log table may have other indexes:
// REINDEX CONCURRENTLY adds an invalid copy of an index, and one that is cancelled leaves the copy or the original
// behind as invalid. An administrator may also have added an index of their own.
bool is_usable_index(Oid oid, int key_count) {
  const pg::Table index(oid, AccessShareLock);
  const FormData_pg_index& row = *index->rd_index;
  bool fits = row.indisvalid && index->rd_rel->relam == BTREE_AM_OID && row.indnkeyatts >= key_count;
  for (int i = 0; fits && i < key_count; ++i) fits = row.indkey.values[i] == i + 1 && index->rd_indoption[i] == 0;
  return fits;
}

// Finds an index for a scan. Our lock on the table keeps that index complete until this transaction ends, even if
// REINDEX CONCURRENTLY replaces it meanwhile.
Oid index_of(Relation table, int key_count) {
  for (;;) {
    const uint64 invalidations = SharedInvalidMessageCounter;
    for (const Oid index : pg::oids(pg::call(RelationGetIndexList, table))) {
      if (is_usable_index(index, key_count)) return index;
    }
    // Locking an index processes invalidations, so the list may be out of date: a new index may have replaced that one.
    if (invalidations != SharedInvalidMessageCounter) continue;
    const std::string name = RelationGetRelationName(table);
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "ivm." + name + " has no valid index",
              "Run REINDEX TABLE ivm." + name + ", or if the index was dropped, CREATE INDEX " + name +
                  "_order ON ivm." + name + (name == "log" ? " (relation, transaction)." : " (view)."));
  }
}

}  // namespace

bool is_log_table(Oid relation) {
  return relation != InvalidOid && (relation == find("log") || relation == find("positions"));
}

bool has_log_tables() { return find("log_order") != InvalidOid && find("positions_order") != InvalidOid; }

bool log_tables_have_writers() {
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

void populate_log_tables() {
  const Oid method = pg::call(get_table_am_oid, "ivm_log", false);
  for (const char* name : {"log", "positions"}) {
    // SET ACCESS METHOD would rewrite the rows, and so hide them from the snapshots of running readers.
    const pg::Table table(find(name), ShareUpdateExclusiveLock);
    for (const Oid relation : {find(name), table->rd_rel->reltoastrelid}) {
      pg::call(LockRelationOid, relation, ShareUpdateExclusiveLock);
      pg::set_access_method(relation, method);
    }
    pg::call(SetMatViewPopulatedState, static_cast<Relation>(table), true);
  }
}

LogTable::LogTable(const char* name, LOCKMODE lock) : table_(OidCache::lookup(name), lock) {}

// The server's routines for catalog tables work on any table whose indexes have no expression or predicate.
void LogTable::insert(rows::Row row) const {
  pg::call([&] { CatalogTupleInsert(table_, form(table_, row)); });
}

void LogTable::update(ItemPointer place, rows::Row row) const {
  pg::call([&] { CatalogTupleUpdate(table_, place, form(table_, row)); });
}

void LogTable::remove(ItemPointer place) const {
  pg::call([&] {
    TM_FailureData failure;
    table_tuple_delete(table_, place, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot, false, &failure, false);
  });
}

void LogTable::scan(std::span<ScanKeyData> keys, pg::Callback<bool(rows::Row, ItemPointer)> visit) const {
  const pg::Untracked untracked;
  const pg::Table index(index_of(table_, std::max(static_cast<int>(keys.size()), 1)), AccessShareLock);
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

ScanKeyData LogTable::relation_is(Oid relation, StrategyNumber strategy) {
  ScanKeyData key;
  pg::call(ScanKeyInit, &key, AttrNumber{1}, strategy,
           Oid{strategy == BTEqualStrategyNumber ? Oid{F_OIDEQ} : Oid{F_OIDGT}}, ObjectIdGetDatum(relation));
  return key;
}

}  // namespace ivm::log
