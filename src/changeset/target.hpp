// A delta's atoms as rows of the tables that they name today.
#pragma once

#include "changeset/speller.hpp"

namespace ivm::changeset {

struct Tuple {
  rows::Row row;          // as wide as the table's descriptor
  std::string_view text;  // spelled again from the row, so 007 is 7 in an integer column
  bool plus;
  const Tuple* successor = nullptr;  // for a minus, the plus that has its primary key
  int64 abbreviated_key = 0;         // spares a sort most visits to the row
};

// One table with its share of a delta. The rows are in the memory context that is current.
class Target {
 public:
  // Locks the table. Generated columns are NULL, unless they are asked for or the primary key needs them.
  explicit Target(Oid table, bool with_generated = false);

  // Reads atoms that have one heading.
  void add(std::span<const Atom> atoms);
  // Drops the tuples that repeat.
  void make_distinct();
  // The same; then sorts the tuples by key and finds successors. Describes the first conflict, if there is one.
  std::optional<std::string> resolve();

  const FormData_pg_attribute& column(int position) const { return *TupleDescAttr(descriptor, position); }
  std::string name(int position) const;  // quoted

  const Oid oid;
  const TupleDesc descriptor;
  const Speller speller;
  const std::string heading;
  const std::vector<int> key;  // positions; empty without a primary key
  std::vector<Tuple> tuples;

 private:
  std::vector<int> positions_of(const Heading& given) const;
  void compute_generated(std::span<Tuple> added) const;
  std::optional<std::string> match_keys();

  bool with_generated_;
};

// Refuses a relation that is not a table.
void check_is_table(Oid relation);
// For FROM, UPDATE and DELETE: a table's own rows, or those of its partitions.
std::string own_rows_sql(Oid relation);
// The table whose row type this is, or view. Refuses any other type.
Oid relation_of_type(Oid type);

// Splits sorted atoms by heading.
std::vector<std::span<const Atom>> by_heading(std::span<const Atom> atoms);
// Finds and locks the table that an atom names.
Oid find_table(const Atom& atom, bool missing_ok);

// The tables of a delta that is to be applied, resolved. Refuses a failed delta.
std::vector<std::unique_ptr<Target>> consistent_targets(Datum delta);

}  // namespace ivm::changeset
