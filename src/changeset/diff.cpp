// ivm.diff, which computes the delta that would give one table the rows of another relation.
#include "changeset/query.hpp"
#include "changeset/text.hpp"
#include "pg/catalog.hpp"

namespace ivm::changeset {
namespace {

// The other relation may have or lack the columns that the table generates.
void check_same_columns(const Target& table, Oid other) {
  const pg::Table relation(other, AccessShareLock);
  const auto refuse = [&](const FormData_pg_attribute& column, const std::string& problem) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH,
              "cannot compare " + pg::relation_label(table.oid) + " with " + pg::relation_label(other) + ": column \"" +
                  NameStr(column.attname) + "\" " + problem,
              "Both must have the same column names and types. A view over the second can rename, cast or leave out "
              "columns.");
  };
  for (const int i : table.format.columns()) {
    const FormData_pg_attribute& own = table.column(i);
    const AttrNumber number = pg::call(get_attnum, other, NameStr(own.attname));
    if (number <= 0) refuse(own, "is only in " + pg::relation_label(table.oid));
    const FormData_pg_attribute& theirs = *TupleDescAttr(RelationGetDescr(relation), number - 1);
    if (theirs.atttypid != own.atttypid || (own.atttypmod >= 0 && theirs.atttypmod != own.atttypmod)) {
      refuse(own, "has the types " + pg::type_sql(own.atttypid, own.atttypmod) + " and " +
                      pg::type_sql(theirs.atttypid, theirs.atttypmod));
    }
  }
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(relation), i);
    if (!column.attisdropped && pg::call(get_attnum, table.oid, NameStr(column.attname)) <= 0)
      refuse(column, "is only in " + pg::relation_label(other));
  }
}

// The rows of a relation as sorted atoms of the table, in the current memory context.
std::vector<Atom> read_set(const Target& table, Oid relation, Sign sign) {
  std::vector<Atom> atoms;
  MemoryContext const lasting = CurrentMemoryContext;
  run_query("SELECT " + tuple_sql(table) + " FROM " + own_rows_sql(relation) + " t", {}, Access::kReadOnly,
            [&](Datum tuple) {
              const pg::Use own(lasting);
              atoms.push_back({table.heading, rows::contents(rows::make_bytes(rows::contents(tuple))), sign});
            });
  sort(atoms, precedes);
  const auto duplicate =
      std::adjacent_find(atoms.begin(), atoms.end(), [](auto& a, auto& b) { return a.tuple == b.tuple; });
  if (duplicate != atoms.end()) {
    const size_t prefix = 1 + table_text(Heading::unpack(table.heading)).size();
    pg::raise(
        ERRCODE_CARDINALITY_VIOLATION,
        pg::relation_label(relation) + " has the row " + atom_text(*duplicate).substr(prefix) + " more than once",
        "A delta is a set, so it cannot count copies. Remove the duplicates, or add a column that tells them apart.");
  }
  return atoms;
}

}  // namespace
}  // namespace ivm::changeset

IVM_FUNCTION(ivm_diff) {
  using namespace ivm::changeset;
  const Target table(PG_GETARG_OID(0));
  check_same_columns(table, PG_GETARG_OID(1));
  const std::vector<Atom> before = read_set(table, table.oid, Sign::kMinus),
                          after = read_set(table, PG_GETARG_OID(1), Sign::kPlus);
  std::vector<Atom> changes;
  std::set_symmetric_difference(before.begin(), before.end(), after.begin(), after.end(), std::back_inserter(changes),
                                [](const Atom& a, const Atom& b) {
                                  ivm::pg::check_interrupts();
                                  return a.tuple < b.tuple;
                                });
  return make_delta(std::move(changes));
}
