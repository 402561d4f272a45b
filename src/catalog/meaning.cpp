#include "catalog/meaning.hpp"

#include "pg/catalog.hpp"
#include "pg/outline.hpp"
#include "rows/value.hpp"

namespace ivm::catalog {
namespace {

std::string describe_value(Datum value, const FormData_pg_attribute& column) {
  if (column.attbyval) return std::to_string(value);
  if (column.atttypid != PG_NODE_TREEOID) return std::string(rows::contents(value));
  // Parsing the tree and printing it again resets the source position of each node.
  return pg::call([&] { return nodeToString(stringToNode(TextDatumGetCString(value))); });
}

std::string describe_row(Oid catalog, int cache, Oid key, const std::vector<int>& columns) {
  HeapTuple row = pg::call([&] { return SearchSysCacheCopy1(cache, ObjectIdGetDatum(key)); });
  if (row == nullptr) return "";
  const pg::Table table(catalog, AccessShareLock);
  std::string result;
  for (const int column : columns) {
    bool null = false;
    const Datum value = pg::call(heap_getattr, row, column, RelationGetDescr(table), &null);
    const std::string text = null ? "" : describe_value(value, *TupleDescAttr(RelationGetDescr(table), column - 1));
    result += null ? "-" : std::to_string(text.size()) + ":" + text;
  }
  return result;
}

}  // namespace

std::string meaning_of_function(Oid function) {
  std::vector<int> all(Natts_pg_aggregate);
  std::iota(all.begin(), all.end(), 1);
  return describe_row(
             ProcedureRelationId, PROCOID, function,
             {Anum_pg_proc_prolang, Anum_pg_proc_prosupport, Anum_pg_proc_prosecdef, Anum_pg_proc_proisstrict,
              Anum_pg_proc_provolatile, Anum_pg_proc_proargnames, Anum_pg_proc_proargdefaults, Anum_pg_proc_protrftypes,
              Anum_pg_proc_prosrc, Anum_pg_proc_probin, Anum_pg_proc_prosqlbody, Anum_pg_proc_proconfig}) +
         describe_row(AggregateRelationId, AGGFNOID, function, all);
}

std::string meaning_of_view(Oid view) {
  Query* query = pg::rule_query_of(view);
  if (query == nullptr) return "";
  query->stmt_len = 0;
  return pg::call(nodeToString, static_cast<const void*>(query));
}

}  // namespace ivm::catalog
