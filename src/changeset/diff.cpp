// ivm.diff: the delta that gives one table the rows of another relation.
#include "changeset/query.hpp"
#include "changeset/text.hpp"
#include "pg/catalog.hpp"

namespace ivm::changeset {
namespace {

// The other relation may have or lack the columns that the table generates.
void check_same_columns(const Target& table, Oid other) {
  const pg::Table relation(other, AccessShareLock);
  const auto refuse = [&](const FormData_pg_attribute& column, const std::string& problem) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH, "cannot compare " + pg::relation_label(table.oid) + " with " +
                                             pg::relation_label(other) + ": column \"" + NameStr(column.attname) +
                                             "\" " + problem);
  };
  for (const int i : table.speller.columns()) {
    const FormData_pg_attribute& own = table.column(i);
    const AttrNumber number = pg::call(get_attnum, other, NameStr(own.attname));
    if (number <= 0) refuse(own, "is only in the first");
    const FormData_pg_attribute& twin = *TupleDescAttr(RelationGetDescr(relation), number - 1);
    if (twin.atttypid != own.atttypid || (own.atttypmod >= 0 && twin.atttypmod != own.atttypmod)) {
      refuse(own, "has the types " + pg::type_sql(own.atttypid, own.atttypmod) + " and " +
                      pg::type_sql(twin.atttypid, twin.atttypmod));
    }
  }
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(relation), i);
    if (!column.attisdropped && pg::call(get_attnum, table.oid, NameStr(column.attname)) <= 0)
      refuse(column, "is only in the second");
  }
}

// The rows of a relation as sorted atoms of the table, in the current memory context.
std::vector<Atom> read_set(const Target& table, Oid relation, bool plus) {
  std::vector<Atom> atoms;
  MemoryContext const lasting = CurrentMemoryContext;
  run_query("SELECT " + spelling_sql(table) + " FROM " + own_rows_sql(relation) + " t", {}, true, [&](Datum tuple) {
    const pg::Use own(lasting);
    atoms.push_back({table.heading, rows::contents(rows::make_bytes(rows::contents(tuple))), plus});
  });
  sort(atoms, precedes);
  const auto twin = std::adjacent_find(atoms.begin(), atoms.end(), [](auto& a, auto& b) { return a.tuple == b.tuple; });
  if (twin != atoms.end()) {
    const size_t prefix = 1 + table_text(Heading::unpack(table.heading)).size();
    pg::raise(ERRCODE_CARDINALITY_VIOLATION,
              pg::relation_label(relation) + " has the row " + atom_text(*twin).substr(prefix) + " more than once",
              "A delta is a set, so it cannot count copies.");
  }
  return atoms;
}

}  // namespace
}  // namespace ivm::changeset

IVM_FUNCTION(ivm_diff) {
  using namespace ivm::changeset;
  const Target table(PG_GETARG_OID(0));
  check_same_columns(table, PG_GETARG_OID(1));
  const std::vector<Atom> before = read_set(table, table.oid, false), after = read_set(table, PG_GETARG_OID(1), true);
  std::vector<Atom> changes;
  std::set_symmetric_difference(before.begin(), before.end(), after.begin(), after.end(), std::back_inserter(changes),
                                [](const Atom& a, const Atom& b) {
                                  ivm::pg::check_interrupts();
                                  return a.tuple < b.tuple;
                                });
  return make_delta(std::move(changes));
}
