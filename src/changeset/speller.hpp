// Turns rows into the tuples of atoms and back, in the same way in every session.
#pragma once

#include "changeset/atoms.hpp"
#include "pg/session.hpp"
#include "rows/rows.hpp"

namespace ivm::changeset {

// It holds nothing but memory of the context in which it was made.
class Speller {
 public:
  // A table's row is spelled in the order of its columns' names, without the generated ones. An anonymous record is
  // spelled as it comes.
  explicit Speller(TupleDesc descriptor);

  // Positions in the row.
  std::span<const int> columns() const { return columns_; }
  // The functions below must run under these.
  const pg::Settings& settings() const { return *settings_; }

  std::string spell(rows::Row row) const;
  // Reads the value of the column at a position in the row.
  rows::Value read(int position, Field field) const;

 private:
  struct Functions {
    FmgrInfo input, output;
    Oid parameter;
    int32 typmod;
  };

  std::span<int> columns_;
  Functions* functions_;
  const pg::Settings* settings_;
};

// The heading of the atoms of a table with this descriptor.
std::string heading_of(Oid table, TupleDesc descriptor, const Speller& speller);

}  // namespace ivm::changeset
