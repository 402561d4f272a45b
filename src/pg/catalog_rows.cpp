#include "pg/catalog_rows.hpp"

#include "pg/catalog.hpp"

namespace ivm::pg {
namespace {

template <class Form>
void edit_form(Oid catalog, int cache, std::pair<Datum, Datum> key, Callback<void(Form&)> edit) {
  edit_catalog_row(catalog, cache, key, [&](HeapTuple row, TupleDesc) {
    edit(*reinterpret_cast<Form*>(GETSTRUCT(row)));
    return row;
  });
}

}  // namespace

void edit_catalog_row(Oid catalog, int cache, std::pair<Datum, Datum> key,
                      Callback<HeapTuple(HeapTuple, TupleDesc)> edit) {
  const Table table(catalog, RowExclusiveLock);
  HeapTuple row = call(SearchSysCacheCopy, cache, key.first, key.second, Datum{0}, Datum{0});
  if (row == nullptr) throw std::logic_error("a catalog row of a locked object is missing");
  call(CatalogTupleUpdate, static_cast<Relation>(table), &row->t_self, edit(row, table->rd_att));
}

void edit_class_row(Oid relation, Callback<void(FormData_pg_class&)> edit) {
  edit_form(RelationRelationId, RELOID, {ObjectIdGetDatum(relation), 0}, edit);
}

void edit_column(Oid relation, AttrNumber number, Callback<void(FormData_pg_attribute&)> edit) {
  edit_form(AttributeRelationId, ATTNUM, {ObjectIdGetDatum(relation), Int16GetDatum(number)}, edit);
}

}  // namespace ivm::pg
