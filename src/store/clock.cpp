#include "store/clock.hpp"

#include "pg/catalog.hpp"
#include "pg/session.hpp"

namespace ivm::store {

// The scan runs backwards, because old snapshots can keep many earlier versions of the row in front of the latest.
StoredClock read_clock(const catalog::View& view) {
  const pg::Table table(view.stores.value().backing_tables.at(view.plan.clock).table, AccessShareLock);
  const pg::Untracked untracked;
  HeapTuple tuple = pg::call([&] {
    TupleTableSlot* slot = table_slot_create(table, nullptr);
    TableScanDesc scan = table_beginscan_strat(table, GetActiveSnapshot(), 0, nullptr, false, false);
    HeapTuple copy = table_scan_getnextslot(scan, BackwardScanDirection, slot) ? ExecCopySlotHeapTuple(slot) : nullptr;
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    return copy;
  });
  if (tuple == nullptr) {
    pg::raise(ERRCODE_DATA_CORRUPTED, "incremental view \"" + view.name + "\" has lost the stored value of its clock",
              "Run REFRESH MATERIALIZED VIEW " + pg::relation_sql(view.oid) + ".");
  }
  auto* values = pg::allocate<Datum>(table->rd_att->natts);
  auto* nulls = pg::allocate<bool>(table->rd_att->natts);
  pg::call(heap_deform_tuple, tuple, table->rd_att, values, nulls);
  return {{values, nulls}, tuple->t_self};
}

}  // namespace ivm::store
