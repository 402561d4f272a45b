// Converts between a table's rows and the tuples of atoms, which hold each value as text. The text is the same in every
// session, because the settings that affect it are fixed.
#pragma once

#include "changeset/atoms.hpp"
#include "pg/session.hpp"
#include "rows/rows.hpp"

namespace ivm::changeset {

// It owns only memory of the context in which it was made, so it needs no destructor.
class TupleFormat {
 public:
  // A table's tuple has its columns in the order of their names, without the generated ones. An anonymous record keeps
  // its own order.
  explicit TupleFormat(TupleDesc descriptor);

  // For each field of the tuple, its column's position in the row.
  std::span<const int> columns() const { return columns_; }
  // The settings that must be in effect during print() and parse().
  const pg::Settings& settings() const { return *settings_; }

  std::string print(rows::Row row) const;
  // Parses the value of the column at a position in the row.
  rows::Value parse(int position, Field field) const;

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
std::string heading_of(Oid table, TupleDesc descriptor, const TupleFormat& format);

}  // namespace ivm::changeset
