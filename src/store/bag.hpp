// Applies signed rows to a table that holds each row as many times as its count: the view itself, and stored steps.
//
// Identical copies are interchangeable, so a writer takes any copy that nobody else is removing, and never waits.
#pragma once

#include "rows/grouper.hpp"
#include "store/damage.hpp"
#include "store/locator.hpp"
#include "store/storage.hpp"

namespace ivm::store {

class BagChange {
 public:
  BagChange(const catalog::Store& store, rows::ShapePtr shape);

  void add(rows::Row row, int64 weight) { grouper_.add(locator_hash(store_, *shape_, row), row, weight); }
  // Writes the net change, and reports each row that it writes to `observe`. If a row to remove is not there, it notes
  // the damage and writes no more.
  void apply(Damage& damage, rows::Consumer observe);
  // The same, but it returns what it has written.
  rows::Delta apply(Damage& damage);
  // Takes what has been added for the table's whole new contents, and writes and reports the difference. It works
  // whatever the table and its indexes hold. Nobody else may be writing the table.
  void replace(rows::Consumer observe);

 private:
  enum class StoredRows { kKeep, kRemove };

  // Passes what it cannot write to `unwritten`: all that is left after a row that it has not found.
  bool write(rows::Consumer observe, rows::Consumer unwritten);
  void add_stored(int64 weight, StoredRows stored);

  const catalog::Store& store_;
  rows::ShapePtr shape_;
  rows::Grouping grouping_;
  rows::Grouper grouper_;
  bool netted_ = true;  // no row has been reported twice
};

// Fills an empty table from a source of weighted rows.
void load_bag(const catalog::Store& store, const rows::Shape& shape, pg::Callback<void(rows::Consumer)> source);

}  // namespace ivm::store
