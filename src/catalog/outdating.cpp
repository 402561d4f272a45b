#include "catalog/outdating.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/label.hpp"
#include "catalog/registry.hpp"
#include "catalog/view.hpp"
#include "pg/catalog.hpp"
#include "plan/layout.hpp"
#include "rows/value.hpp"

extern "C" {
#include "catalog/pg_seclabel.h"
}

namespace ivm::catalog {
namespace {

struct Mark {
  uint64 generation = 0;
  TransactionId writer = InvalidTransactionId;
  bool damaged = false, follows_clock = false;
  std::set<int> escrow = {};
};

bool has_stored_clock(Oid view) {
  return std::ranges::any_of(backing_tables_of(view), [](Oid table) {
    return pg::call(get_attnum, table, plan::kMomentField) != InvalidAttrNumber;
  });
}

// Every read of a view needs its mark. Marks have their own cache, so that a read does not have to load and plan the
// view.
const Mark& mark_of(Oid view) {
  static auto* const marks = new std::map<Oid, Mark>;
  Mark& mark = (*marks)[view];
  if (mark.generation == cache_generation()) return mark;
  watch(view);
  Mark fresh{cache_generation()};
  const auto read = [&](HeapTuple row, TupleDesc columns) {
    bool null = false;
    if (rows::contents(heap_getattr(row, Anum_pg_seclabel_provider, columns, &null)) == Label::kProvider)
      fresh.writer = HeapTupleHeaderGetXmin(row->t_data);
  };
  pg::scan_catalog(SecLabelRelationId, SecLabelObjectIndexId,
                   {{Anum_pg_seclabel_objoid, view}, {Anum_pg_seclabel_classoid, RelationRelationId}}, read);
  Label label = Label::read(view);
  fresh.damaged = label.damaged;
  fresh.escrow = std::move(label.escrow);
  fresh.follows_clock =
      has_stored_clock(view) || std::ranges::any_of(tables_named_by(view), [](Oid table) {
        return is_incremental(table) && !is_deferred(table) && is_populated(table) && follows_clock(table);
      });
  return mark = std::move(fresh);
}

}  // namespace

bool follows_clock(Oid view) { return mark_of(view).follows_clock; }

const std::set<int>& escrow_of(Oid view) { return mark_of(view).escrow; }

void outdate(Oid view) { Label::read(view).write(view); }

bool is_outdated_for(Oid view, Snapshot snapshot) {
  const Mark& mark = mark_of(view);
  return mark.damaged || (TransactionIdIsNormal(mark.writer) && !TransactionIdIsCurrentTransactionId(mark.writer) &&
                          pg::call(XidInMVCCSnapshot, mark.writer, snapshot));
}

}  // namespace ivm::catalog
