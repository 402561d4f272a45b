// Looks up the tables that a delta names, parses its atoms into typed rows of them, and finds conflicts among those
// rows.
#pragma once

#include "changeset/tuple_format.hpp"

namespace ivm::changeset {

// An atom that has been parsed into a row of its table.
struct Tuple {
  rows::Row row;          // as wide as the table's descriptor
  std::string_view text;  // printed again from the row, so 007 is 7 in an integer column
  Sign sign;
  const Tuple* successor = nullptr;  // for a minus, the plus that has its primary key
  int64 abbreviated_key = 0;         // see Codec::abbreviate; with it, a sort seldom has to read the row
};

enum class GeneratedColumns {
  kOnlyForKey,  // they are NULL, unless the primary key includes one
  kComputed,
};

// One table, and the atoms of a delta that name it. The rows are allocated in the current memory context.
class Target {
 public:
  // Locks the table.
  explicit Target(Oid table, GeneratedColumns generated = GeneratedColumns::kOnlyForKey);

  // Parses atoms, which must all have the same heading, and appends them to `tuples`.
  void add(std::span<const Atom> atoms);
  // Drops the tuples that repeat.
  void make_distinct();
  // Drops the tuples that repeat, sorts the rest by primary key, and sets their successors. Returns a description of
  // the first conflict, if there is one.
  std::optional<std::string> resolve();

  const FormData_pg_attribute& column(int position) const { return *TupleDescAttr(descriptor, position); }
  std::string name(int position) const;  // quoted

  const Oid oid;
  const TupleDesc descriptor;
  const TupleFormat format;
  const std::string heading;
  const std::vector<int> key;  // positions; empty without a primary key
  std::vector<Tuple> tuples;

 private:
  std::vector<int> positions_of(const Heading& given) const;
  Datum parse_value(int position, Field field) const;
  void compute_generated(std::span<Tuple> added) const;
  std::optional<std::string> match_keys();

  bool with_generated_;
};

// Refuses a relation that is not a table.
void check_is_table(Oid relation);
// The table's name for FROM, UPDATE or DELETE. It includes partitions, but not inheritance children.
std::string own_rows_sql(Oid relation);
// The table or view that has this row type. Refuses any other type.
Oid relation_of_type(Oid type);

// Splits sorted atoms by heading.
std::vector<std::span<const Atom>> by_heading(std::span<const Atom> atoms);
// Finds and locks the table that an atom names. If there is none and that is allowed, it returns InvalidOid.
enum class MissingTables { kRefused, kAllowed };
Oid find_table(const Atom& atom, MissingTables missing);

// The tables of a delta that is to be applied, after Target::resolve. Refuses a delta that has a conflict.
std::vector<std::unique_ptr<Target>> consistent_targets(Datum delta);

}  // namespace ivm::changeset
