#include "pg/outline.hpp"

#include "pg/catalog.hpp"

namespace ivm::pg {
namespace {

List* stored_list(HeapTuple tuple, TupleDesc columns, int column) {
  return call([&] {
    bool null = false;
    const Datum stored = heap_getattr(tuple, column, columns, &null);
    return null ? NIL : static_cast<List*>(stringToNode(TextDatumGetCString(stored)));
  });
}

}  // namespace

std::vector<IndexOutline> indexes_of(Oid table) {
  std::vector<IndexOutline> result;
  scan_catalog(
      IndexRelationId, IndexIndrelidIndexId, {{Anum_pg_index_indrelid, table}},
      [&](HeapTuple tuple, TupleDesc columns) {
        const auto& row = form<FormData_pg_index>(tuple);
        const std::optional<ClassRow> own = class_row(row.indexrelid);
        if (!row.indislive || !own) return;
        bool null = false;
        const Datum classes = call([&] { return heap_getattr(tuple, Anum_pg_index_indclass, columns, &null); });
        const int16* keys = row.indkey.values;
        result.push_back({.oid = row.indexrelid,
                          .method = own->relam,
                          .first_class = reinterpret_cast<const oidvector*>(DatumGetPointer(classes))->values[0],
                          .unique = row.indisunique,
                          .valid = row.indisvalid,
                          .partial = !heap_attisnull(tuple, Anum_pg_index_indpred, columns),
                          .keys = {keys, keys + row.indnkeyatts},
                          .expressions = stored_list(tuple, columns, Anum_pg_index_indexprs)});
      });
  std::sort(result.begin(), result.end(), [](const auto& a, const auto& b) { return a.oid < b.oid; });
  return result;
}

std::vector<std::pair<std::string, Oid>> attributes_of(Oid table) {
  std::vector<std::pair<std::string, Oid>> result;
  for (int16 number = 1;; ++number) {
    HeapTuple tuple = call(SearchSysCacheAttNum, table, number);
    if (tuple == nullptr) return result;
    result.emplace_back(NameStr(form<FormData_pg_attribute>(tuple).attname),
                        form<FormData_pg_attribute>(tuple).atttypid);
    call(ReleaseSysCache, tuple);
  }
}

Query* rule_query(HeapTuple rule, TupleDesc columns) {
  return linitial_node(Query, stored_list(rule, columns, Anum_pg_rewrite_ev_action));
}

Query* rule_query_of(Oid view) {
  Query* result = nullptr;
  scan_catalog(RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, view}},
               [&](HeapTuple rule, TupleDesc columns) {
                 if (form<FormData_pg_rewrite>(rule).ev_type == '0' + CMD_SELECT) result = rule_query(rule, columns);
               });
  return result;
}

}  // namespace ivm::pg
